"""A class-conditional DCGAN, as the edge paper describes it: ELU in the discriminator, and no tanh."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from hilum.bundles.runtime import Floats
from hilum.progress import Progress
from hilum.storage import replacing
from hilum.training.learning.device import device, place, tensor

SIDE_PX = 64
_NOISE = 100
_WIDTHS = (16, 32, 64, 128)
_BATCH_SIZE = 32
_STEPS_PER_CHECKPOINT = 100


class _Gan(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes
        rising: list[nn.Module] = [nn.ConvTranspose2d(_NOISE + classes, _WIDTHS[-1], 4)]
        for wide, narrow in pairwise((*_WIDTHS[::-1], 1)):
            rising += [nn.BatchNorm2d(wide), nn.ReLU(), nn.ConvTranspose2d(wide, narrow, 4, 2, 1)]
        self.generator = nn.Sequential(*rising)
        falling: list[nn.Module] = [nn.Conv2d(1, _WIDTHS[0], 4, 2, 1), nn.ELU()]
        for narrow, wide in pairwise(_WIDTHS):
            falling += [nn.Conv2d(narrow, wide, 4, 2, 1), nn.BatchNorm2d(wide), nn.ELU()]
        # One verdict for each class; a picture is judged by its own class's.
        self.discriminator = nn.Sequential(*falling, nn.Conv2d(_WIDTHS[-1], classes, 4), nn.Flatten())

    def draw(self, labels: Tensor) -> Tensor:
        noise = torch.randn(len(labels), _NOISE, device=labels.device)
        images: Tensor = self.generator(torch.cat([noise, F.one_hot(labels, self.classes)], 1)[..., None, None])
        return images

    def realness(self, images: Tensor, labels: Tensor) -> Tensor:
        verdicts: Tensor = self.discriminator(images).gather(1, labels[:, None])
        return verdicts


def generate(
    images: Floats,
    labels: NDArray[np.intp],
    count: int,
    steps: int,
    seed: int,
    checkpoint: Path,
    progress: Progress,
) -> Floats:
    """Learn from standardised `images` of `SIDE_PX`, and draw `count` pictures of each class, in its order."""
    torch.manual_seed(seed)
    gan = _Gan(int(labels.max()) + 1)
    place(gan)
    optimisers = [
        torch.optim.Adam(part.parameters(), 2e-4, (0.5, 0.999)) for part in (gan.discriminator, gan.generator)
    ]
    done = 0
    if checkpoint.exists():
        done, weights, states = torch.load(checkpoint, map_location=device(), weights_only=True)
        gan.load_state_dict(weights)
        for optimiser, state in zip(optimisers, states, strict=True):
            optimiser.load_state_dict(state)

    for step in range(done, steps):
        random = np.random.default_rng((seed, step))
        torch.manual_seed(int(random.integers(2**31)))
        rows = random.integers(len(images), size=_BATCH_SIZE)
        classes = torch.as_tensor(labels[rows], device=device())
        drawn = gan.draw(classes)
        real, fake = gan.realness(tensor(images[rows]), classes), gan.realness(drawn.detach(), classes)
        _descend(optimisers[0], F.softplus(-real).mean() + F.softplus(fake).mean())
        _descend(optimisers[1], F.softplus(-gan.realness(drawn, classes)).mean())
        progress.step("Training the DCGAN", step + 1, steps)
        if (step + 1) % _STEPS_PER_CHECKPOINT == 0:
            with replacing(checkpoint) as partial, partial.open("wb") as file:
                torch.save((step + 1, gan.state_dict(), [each.state_dict() for each in optimisers]), file)

    torch.manual_seed(seed)
    with torch.no_grad():
        pictures = [gan.eval().draw(torch.full((count,), each, device=device())) for each in range(gan.classes)]
    drawn_by_class: Floats = torch.stack(pictures).cpu().numpy()
    return drawn_by_class


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
