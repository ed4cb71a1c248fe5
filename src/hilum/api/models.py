"""Open bundles, import a user's own classifier, and set what this site assumes."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hilum.api import StrPath, as_list
from hilum.bundles.bundle import Bundle, check_destination, first_problem, open_bundle, publish, seal
from hilum.bundles.card import About, Card, FindingCard
from hilum.bundles.classifier import CLASSIFIER_FILE
from hilum.bundles.site import save_record
from hilum.errors import UsageError
from hilum.modalities import MODALITIES, modality_of
from hilum.screening.model import Model
from hilum.screening.screener import Screener
from hilum.storage import read_toml

_MAX_GRAPH_BYTES = 2**31  # the limit of one ONNX file


class _Description(About):
    """The TOML file that comes with an imported classifier."""

    kind: str
    classes: tuple[str, ...]
    preparation: dict[str, Any]


def open_model(name: StrPath) -> Model:
    bundle = open_bundle(name if isinstance(name, str) else Path(name))
    return Model(modality_of(bundle.card.kind), bundle)


def open_screener(names: StrPath | Iterable[StrPath], kind: str | None = None) -> Screener:
    return screener_of([open_model(name) for name in as_list(names)], kind)


def screener_of(given: Sequence[Model], kind: str | None = None) -> Screener:
    """With these models, and the starters for the other kinds."""
    models = {model.modality.kind: model for model in given}
    if len(models) < len(given):
        raise UsageError("two_models", "Two of the models are for the same kind of input.", "Name one for each kind.")
    wanted = list(MODALITIES.values()) if kind is None else [modality_of(kind)]
    chosen = [
        models.get(each.kind) or open_model(each.starter or "")
        for each in wanted
        if each.kind in models or each.starter
    ]
    if not chosen:
        raise UsageError("no_model", f"There is no starter for {kind}.", "Name a model of that kind.")
    return Screener(chosen, forced=kind is not None)


def import_model(graph: StrPath, card: StrPath, out: StrPath) -> Bundle:
    """Make a bundle of an ONNX classifier and a TOML file that describes it. Its findings start `unproven`."""
    from hilum.datasets.findings import findings_of, label_of

    graph, out = Path(graph), Path(out)
    check_destination(out)
    try:
        described = _Description.model_validate(read_toml(Path(card)))
    except ValidationError as error:
        raise UsageError("invalid_card", f"{card} is invalid ({first_problem(error)}).", "Correct it.") from error
    if not graph.is_file() or graph.stat().st_size > _MAX_GRAPH_BYTES:
        raise UsageError("invalid_graph", f"{graph} is not a file of at most 2 GB.", "Name one ONNX file.")
    modality = modality_of(described.kind)
    lender = open_bundle(modality.starter) if modality.starter and modality.lent_files else None
    lent = lender.card if lender else Card(kind=modality.kind)
    classes = tuple(map(label_of, described.classes))
    changes = {
        "name": described.name or out.resolve().name,
        "kind": modality.kind,
        "classes": classes,
        "findings": {name: FindingCard(classes=covered) for name, covered in findings_of(classes).items()},
        "credits": described.credits + lent.credits,
        "terms": f"{described.terms} {lent.terms}".strip(),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name in modality.lent_files:
            assert lender
            shutil.copyfile(lender.file(name), Path(folder, name))
        shutil.copyfile(graph, Path(folder, CLASSIFIER_FILE))
        draft = seal(Path(folder), Card(**dict(described) | changes))
        modality.scorer(draft, cached=False).try_out()
        return publish(draft, out)


def set_prevalences(name: StrPath, prevalences: Mapping[str, float | None]) -> None:
    """State, for this site, the share of screened patients who have each finding. None goes back to the card's."""
    model = open_model(name)
    for finding, share in prevalences.items():
        if finding in model.findings and model.findings[finding].rule:
            problem = f"The finding '{finding}' follows from a rule, and assumes no prevalence."
            raise UsageError("invalid_prevalence", problem, "Nothing needs setting.")
        if finding not in model.findings:
            raise UsageError(
                "unknown_finding",
                f"The model has no finding '{finding}'.",
                f"Choose from: {', '.join(model.findings)}.",
            )
        check_prevalence(share)
    merged = {finding: share for finding, share in {**model.site.prevalences, **prevalences}.items() if share}
    save_record(model.bundle, model.site.model_copy(update={"prevalences": merged}))


def check_prevalence(share: float | None) -> None:
    if share is not None and not 0 < share < 1:
        raise UsageError("invalid_prevalence", "A prevalence lies between 0 and 1.", "Give 5% as 0.05.")
