"""The base of a modality's own settings in a card or a recipe."""

from collections.abc import Mapping
from typing import Self

from pydantic import ValidationError

from hilum.bundles.bundle import first_problem
from hilum.bundles.card import Record
from hilum.errors import UsageError


class PreparationSettings(Record):
    @classmethod
    def of(cls, settings: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problem = f"The preparation is invalid ({first_problem(error)})."
            raise UsageError("invalid_preparation", problem, "Correct it.") from error
