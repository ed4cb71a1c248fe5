"""A panel's values, and the model's behaviour around them, in the report's own units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hilum.labs.contrasts import Search
from hilum.labs.features import Features
from hilum.labs.preparation import Matrix
from hilum.readers import LabPanel
from hilum.results import Call, Contrast, Explanation, Value


@dataclass(frozen=True)
class PanelModel:
    features: Features
    findings: Sequence[str]
    scores: Callable[[Matrix], Matrix]
    """From a matrix of values to a column for each finding."""


@dataclass(slots=True)
class PanelExplanation(Explanation):
    model: PanelModel
    panel: LabPanel

    def values(self) -> list[Value]:
        names = self.model.features.names
        return [self._value(column) for column, name in enumerate(names) if self.panel.value(name) is not None]

    def contrast(self, finding: str, boundary: float) -> Contrast:
        features, place = self.model.features, self.model.findings.index(finding)
        own = features.read([self.panel])[0]
        conversions = {
            column: self.panel.conversion(each.name)
            for column, each in enumerate(features.analytes)
            if each.group != "person" and self.panel.value(each.name) is not None
        }
        search = Search(features, lambda matrix: self.model.scores(matrix)[:, place] - boundary, own[0], conversions)
        margin = float(search.score(own)[0])
        side, leans, other = (1, Call.POSITIVE, Call.NEGATIVE) if margin >= 0 else (-1, Call.NEGATIVE, Call.POSITIVE)
        enough = tuple(map(self._value, search.pertinent_positive(side, abs(margin))))
        changes = tuple(self._value(*each) for each in search.pertinent_negative(side).items())
        text = f"The model leans {leans}, mainly on {_joined([f'{each.name} {each.shown()}' for each in enough])}. "
        if changes:
            text += f"It would lean {other} with {_joined(list(map(_change, changes)))}."
        else:
            text += "No plausible change of a few results was found to reverse that."
        return Contrast(leans, enough, changes, text)

    def _value(self, column: int, changed_to: float | None = None) -> Value:
        analyte = self.model.features.analytes[column]
        how, value = self.panel.conversion(analyte.name), self.panel.value(analyte.name)
        assert value is not None

        def reported(number: float) -> float:
            return float(f"{(number - how.offset) / how.factor:.6g}")

        unit = None if analyte.is_flag else how.unit
        return Value(
            how.title or analyte.title, unit, reported(value), None if changed_to is None else reported(changed_to)
        )


def _change(value: Value) -> str:
    assert value.changed_to is not None
    return f"{value.name} {value.shown(value.changed_to)} instead of {value.shown(with_unit=False)}"


def _joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
