"""Train the anatomy network: the lungs' outlines, and the gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy import ndimage

from hilum.datasets.manifest import Case
from hilum.datasets.splits import Split
from hilum.errors import UsageError
from hilum.parallel import map_each
from hilum.pictures.box import Box
from hilum.pictures.masks import read_mask
from hilum.training.augmentation import Augmentation, Random, posed, re_exposed
from hilum.training.learning.device import tensor
from hilum.training.learning.encoders import pretrained_weights
from hilum.training.learning.export import Exporter, adopt_weights
from hilum.training.learning.loop import fit
from hilum.training.learning.segmentation import Outlined, Segmentation, Segmenter
from hilum.training.trainer import Fitted, Job
from hilum.xray.anatomy import ANATOMY_FILE, View
from hilum.xray.gate import LATERAL_VIEWS, as_film
from hilum.xray.preparation import Preparation, anatomy_input, working_film
from hilum.xray.training.augmentation import annotated, flattened
from hilum.xray.training.imitations import imitate
from hilum.xray.training.opacities import paint

# A manifest's `view` marks the real pictures that the gate should refuse.
_NOT_FRONTAL = {**dict.fromkeys(LATERAL_VIEWS, View.LATERAL), "CT": View.CT, "OTHER": View.OTHER}
# The shares of a batch: outlined films, other frontal films, real pictures to refuse, imitations.
_MIX = (0.46, 0.22, 0.11, 0.21)
# How much wider than the film a training view may be, since many scanners leave more room around the chest.
_MAX_MARGIN = 0.16
_SIDE_PX = 160


@dataclass(frozen=True)
class _Picture:
    image: Image.Image
    view: View
    lungs: Image.Image | None
    """1 in the lung on the picture's left, 2 in the other."""


class AnatomyTrainer:
    def __init__(self, job: Job, preparation: Preparation, augmentation: Augmentation) -> None:
        self._job = job
        self._preparation = preparation
        self._augmentation = augmentation
        loaded = map_each(self._load, job.cases)
        self._pictures = list(job.progress.track("Preparing", loaded, len(job.cases)))

    def fit(self, split: Split, folder: Path, checkpoints: Path) -> Fitted:
        job = self._job
        train, validation = ([self._pictures[index] for index in part] for part in (split.train, split.validation))
        frontal, frontal_validation = (
            [each for each in part if each.view == View.FRONTAL] for part in (train, validation)
        )
        outlined = [each for each in frontal if each.lungs]
        if not outlined or not frontal_validation:
            raise UsageError(
                "no_masks",
                "Too few frontal films have a lung mask.",
                "Name the masks in a `lung_mask` column.",
            )
        pools = (outlined, frontal, [each for each in train if each.view != View.FRONTAL])
        random = np.random.default_rng(job.recipe.seed)
        imitations = [self._imitation(frontal_validation, random) for _ in frontal_validation[::2]]
        checks = [_plain(each) for each in validation] + imitations

        network = self._network()
        task = Segmentation(
            network,
            lambda size, random: [self._draw(pools, random) for _ in range(size)],
            [checks[index] for index in random.permutation(len(checks))],
            epoch_size=len(frontal),
        )
        stage = "Training the anatomy network"
        fit(
            task,
            job.recipe.schedule,
            seed=job.recipe.seed,
            checkpoint=checkpoints / "anatomy.pt",
            stage=stage,
            progress=job.progress,
        )

        # The frontal films are modelled as varied as training saw them, so that an unusual one still passes.
        varied = [
            self._varied(frontal[index], random)
            for index in random.integers(len(frontal), size=min(3000, 4 * len(frontal)))
        ]
        _set_limit(network, varied, checks)
        exporter = Exporter(("lungs", "views", "strangeness", "features"))
        exporter.write(network, varied[0].input[None], folder / ANATOMY_FILE)
        return Fitted(self._preparation.model_dump(mode="json"), borrowed_from=job.base)

    def _network(self) -> Segmenter:
        job = self._job
        torch.manual_seed(job.recipe.seed)
        weights = None if job.base else pretrained_weights(job.recipe.network, job.weights, job.progress)
        network = Segmenter(job.recipe.network, weights, structures=2, categories=len(View))
        if job.base:
            adopt_weights(network, job.base, ANATOMY_FILE)
        return network

    def _load(self, case: Case) -> _Picture:
        radiograph = as_film(case.file.read())
        film = working_film(radiograph.image, self._preparation.film_px)
        lungs = None
        if "lung" in case.masks:
            lungs = _two_lungs(np.asarray(film.aligned(read_mask(case.masks["lung"], radiograph.size_px))) > 127)
        return _Picture(film.in_8_bits(), _NOT_FRONTAL.get(case.view, View.FRONTAL), lungs)

    def _draw(self, pools: Sequence[Sequence[_Picture]], random: Random) -> Outlined:
        kind = random.choice(len(_MIX), p=_MIX)
        if kind == len(pools) or not pools[kind]:
            return self._imitation(pools[1], random)
        return self._varied(pools[kind][int(random.integers(len(pools[kind])))], random)

    def _imitation(self, films: Sequence[_Picture], random: Random) -> Outlined:
        first, second = (films[index].image for index in random.integers(len(films), size=2))
        return self._varied(_Picture(*imitate(first, second, random), lungs=None), random)

    def _varied(self, picture: _Picture, random: Random) -> Outlined:
        settings = self._augmentation
        margin = random.uniform(0, _MAX_MARGIN) * (random.random() < 0.5)
        flip = settings.flip and random.random() < 0.5
        images = [picture.image, *_sides(picture.lungs)]
        box = Box(-margin, -margin * random.uniform(0.3, 1), 1 + margin, 1 + margin * random.uniform(1, 2.5))
        image, *sides = posed(images, box, (_SIDE_PX, _SIDE_PX), settings, random, flip=flip)
        if sides and random.random() < settings.painted_share and sides[0].getbbox():
            # A lung is still a lung where it is white.
            for _ in range(random.integers(1, 4)):
                image = (
                    paint(image, sides[random.integers(2)], random)[0]
                    if all(np.asarray(side).max() > 127 for side in sides)
                    else image
                )
        if picture.view not in (View.FRONTAL, View.NEGATIVE, View.TURNED) and random.random() < 0.1:
            image = ImageOps.invert(image)
        if random.random() < 0.25:
            image = flattened(image, random)
        if random.random() < 0.3:
            image = annotated(image, random)
        if settings.exposure:
            image = re_exposed(image, random)
        return _outlined(image, picture.view, sides[::-1] if flip else sides)


def _plain(picture: _Picture) -> Outlined:
    sides = [side.resize((_SIDE_PX,) * 2, Image.Resampling.BILINEAR) for side in _sides(picture.lungs)]
    return _outlined(picture.image, picture.view, sides)


def _outlined(image: Image.Image, view: View, sides: Sequence[Image.Image]) -> Outlined:
    return Outlined(
        anatomy_input(image, _SIDE_PX), view, np.array(sides, np.float32) / np.float32(255) if sides else None
    )


def _sides(lungs: Image.Image | None) -> list[Image.Image]:
    return [lungs.point([255 * (value == side) for value in range(256)]) for side in (1, 2)] if lungs else []


def _two_lungs(mask: np.ndarray) -> Image.Image | None:
    """Number the lungs from the picture's left. Where they touch, the emptiest middle column parts them."""
    columns = np.flatnonzero(mask.any(axis=0))
    if len(columns) < 3:
        return None
    pieces, count = ndimage.label(mask)
    sizes = np.bincount(pieces.ravel())[1:]
    x = np.broadcast_to(np.arange(mask.shape[1]), mask.shape)
    if count > 1 and np.sort(sizes)[-2] > 0.15 * sizes.max():
        centres = np.array([0, *ndimage.mean(x, pieces, range(1, count + 1))])
        on_right = centres[pieces] > centres[1 + np.argsort(sizes)[-2:]].mean()
    else:
        middle = np.array_split(np.arange(columns[0], columns[-1] + 1), 3)[1]
        on_right = x > middle[mask[:, middle].sum(axis=0).argmin()]
    return Image.fromarray((mask * (1 + on_right)).astype(np.uint8))


def _set_limit(network: Segmenter, varied: Sequence[Outlined], checks: Sequence[Outlined]) -> None:
    """Halfway between the strangest frontal films of validation and the most film-like pictures to refuse."""
    known, features = _features(network, varied), _features(network, checks)
    frontal = torch.tensor([each.category == View.FRONTAL for each in checks], device=features.device)
    network.strangeness.fit(known, features[frontal], quantile=0.99, headroom=1)
    nearest = float(network.strangeness(features[~frontal]).quantile(0.05))
    network.strangeness.fit(known, features[frontal], quantile=0.99, headroom=max(1.5, (1 + nearest) / 2))


@torch.no_grad()
def _features(network: Segmenter, examples: Sequence[Outlined]) -> torch.Tensor:
    batches = (np.stack([each.input for each in examples[at : at + 32]]) for at in range(0, len(examples), 32))
    return torch.cat([network.encoder(tensor(batch))[-1].mean((2, 3)) for batch in batches])
