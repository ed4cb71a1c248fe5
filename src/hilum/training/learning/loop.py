"""The one training loop: one-cycle AdamW, early stopping, and a checkpoint after each epoch."""

import copy
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from hilum.errors import UsageError
from hilum.progress import Progress
from hilum.storage import replacing
from hilum.training.learning.device import device, fast_arithmetic, place
from hilum.training.recipes import Schedule

_WARM_UP_SHARE = 0.15
_MAX_GRADIENT_NORM = 2.0


class Task(Protocol):
    @property
    def network(self) -> nn.Module: ...

    @property
    def epoch_size(self) -> int:
        """How many examples make an epoch."""

    @property
    def tolerance(self) -> float:
        """Validation errors that differ by less are noise, and the later, better annealed weights win."""

    def loss(self, batch_size: int, random: np.random.Generator) -> Tensor:
        """Draw a training batch and return its loss."""

    def validation_error(self) -> float: ...


@dataclass
class _Standing:
    epochs_done: int = 0
    epochs_worse: int = 0
    best_error: float = math.inf
    best_weights: dict[str, Any] = field(default_factory=dict)


def fit(task: Task, schedule: Schedule, seed: int, checkpoint: Path, stage: str, progress: Progress) -> None:
    """Train `task.network`, and leave it in evaluation mode with its best weights.

    Each epoch is seeded by itself, so a resumed run ends where an unbroken one would.
    """
    network = task.network
    place(network)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, weight_decay=schedule.weight_decay, fused=True)
    steps = max(math.ceil(task.epoch_size / schedule.batch_size), math.ceil(schedule.min_steps / schedule.epochs))
    total = steps * schedule.epochs

    standing = _Standing()
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device(), weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        standing = _Standing(**saved["standing"])
        progress.say(f"{stage}: resuming after epoch {standing.epochs_done} of {schedule.epochs}.")

    while standing.epochs_done < schedule.epochs and standing.epochs_worse < schedule.patience:
        random = np.random.default_rng((seed, standing.epochs_done))
        torch.manual_seed(int(random.integers(2**31)))
        network.train()
        for step in range(standing.epochs_done * steps, (standing.epochs_done + 1) * steps):
            optimiser.param_groups[0]["lr"] = schedule.learning_rate * _one_cycle((step + 0.5) / total)
            with fast_arithmetic():
                loss = task.loss(schedule.batch_size, random)
            if not loss.isfinite():
                raise UsageError("training_diverged", "The loss is no longer a number.", "Lower the learning rate.")
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(trained, _MAX_GRADIENT_NORM)
            optimiser.step()
            progress.step(stage, step + 1, total)
        network.eval()
        with torch.no_grad():
            _judge_epoch(standing, task, schedule)
        with replacing(checkpoint) as partial, partial.open("wb") as file:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save(state | {"standing": asdict(standing)}, file)

    progress.step(stage, total, total)
    network.load_state_dict(standing.best_weights)
    network.eval()


def _judge_epoch(standing: _Standing, task: Task, schedule: Schedule) -> None:
    error = task.validation_error()
    standing.epochs_done += 1
    if error <= standing.best_error + task.tolerance:
        standing.best_error = min(error, standing.best_error)
        standing.best_weights = copy.deepcopy(task.network.state_dict())
        standing.epochs_worse = 0
    elif standing.epochs_done > schedule.epochs / 2:  # before that the rate is high, and errors jump about
        standing.epochs_worse += 1


def _one_cycle(share: float) -> float:
    if share < _WARM_UP_SHARE:
        return share / _WARM_UP_SHARE
    return (1 + math.cos(math.pi * (share - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE))) / 2
