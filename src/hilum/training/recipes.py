"""Recipes: everything that decides how a model is trained, as data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from hilum.bundles.bundle import first_problem
from hilum.bundles.card import About, Bars, Record
from hilum.errors import UsageError
from hilum.storage import read_toml

DEFAULT = "default"


class Network(Record):
    encoder: str = ""
    """A timm model's name."""
    architecture: Literal["", "unet", "unet++", "attention-unet", "vnet", "infnet"] = ""
    """For CT segmentation, a published network in place of Hilum's own."""
    pretrained: bool = True
    stride: NonNegativeInt = 0
    """Cut the encoder after its last layer of this stride; 0 keeps it whole."""
    hidden: tuple[PositiveInt, ...] = ()
    """The widths of the head's dense layers, or of a U-Net's levels."""
    pooling: Literal["features", "scores"] = "scores"
    """Average the features before the head, or score each cell and take a soft maximum."""
    dropout: float = Field(0.2, ge=0, lt=1)


class Schedule(Record):
    epochs: PositiveInt = 10
    min_steps: PositiveInt = 1
    """A small set is gone through more often in each epoch, so that the run has at least this many steps."""
    batch_size: int = Field(24, ge=2)
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.05
    patience: PositiveInt = 4
    """In the second half of the run, stop after this many epochs that validate worse than the best."""


class Learner(Record):
    """One classifier of rows of numbers."""

    name: Literal["logistic", "naive-bayes", "svm", "forest", "extra-trees", "boosting", "dense", "cnn", "acgan"]
    strength: PositiveFloat = 1
    """For `logistic`, `svm` and `boosting`: higher fits the training rows more closely."""
    leading: NonNegativeInt = 0
    """Learn from only so many of the first features; 0 for all."""


class Recipe(Record):
    name: str
    description: str = ""
    task: Literal["classification", "segmentation", "calibration"] = "classification"
    adapts: bool = False
    """Start from the modality's starter where no other bundle is given."""
    network: Network = Network()
    schedule: Schedule = Schedule()
    learners: tuple[Learner, ...] = ()
    """For tables and sounds. Their log-odds are averaged."""
    copies: PositiveInt = 1
    """How many varied copies of each patient's row they learn from."""
    resample: bool = False
    """Draw or weigh the rows so that the classes are of one size."""
    frozen_stages: NonNegativeInt | Literal["all"] = 0
    balance: bool = True
    """Learn only what tells the sides apart within a source and view."""
    source_weights: dict[str, PositiveFloat] = {}
    lesion_weight: NonNegativeFloat = 0
    """How much each cell of the map is held to the lesion masks."""
    generated_share: float = Field(0, ge=0, lt=1)
    """The share of each batch that a DCGAN draws."""
    generator_steps: PositiveInt = 1500
    pseudo_label_rounds: NonNegativeInt = 0
    """In how many rounds a segmenter outlines the rows that have no masks, and learns from them."""
    bars: Bars = Bars()
    int8: bool = False
    seed: NonNegativeInt = 0
    preparation: dict[str, Any] = {}
    augmentation: dict[str, Any] = {}
    card: About = About()


class AugmentationSettings(Record):
    """The base of a modality's own."""

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        try:
            return cls.model_validate(recipe.augmentation)
        except ValidationError as error:
            raise invalid_recipe(f"augmentation.{first_problem(error)}") from error


def built_in(table: Path) -> dict[str, Recipe]:
    return {name: load_recipe(name, table) for name in read_toml(table)}


def load_recipe(name: str, table: Path, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A built-in recipe of `table`, or a TOML file. Either may say which built-in one it `extends`."""
    recipes = read_toml(table)
    if name in recipes:
        settings = {"name": name} | recipes[name]
    elif Path(name).is_file():
        settings = {"name": Path(name).stem, "extends": DEFAULT} | read_toml(Path(name))
    else:
        raise _unknown(name, recipes)
    while (parent := settings.pop("extends", None)) is not None:
        if not isinstance(parent, str) or parent not in recipes:
            raise _unknown(parent, recipes)
        settings = _merged(recipes[parent], settings)
    try:
        return Recipe.model_validate(_merged(settings, overrides or {}))
    except ValidationError as error:
        raise invalid_recipe(first_problem(error)) from error


def invalid_recipe(problem: str) -> UsageError:
    return UsageError("invalid_recipe", f"The recipe is invalid ({problem}).", "Correct that setting.")


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return dict(base) | {
        key: _merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def _unknown(name: object, recipes: Mapping[str, Any]) -> UsageError:
    return UsageError(
        "unknown_recipe",
        f"There is no recipe '{name}'.",
        f"Name a TOML file, or one of: {', '.join(recipes)}.",
    )
