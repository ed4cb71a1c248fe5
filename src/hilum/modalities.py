"""The kinds of input that Hilum knows."""

from hilum.ct import CT
from hilum.errors import UsageError
from hilum.modality import Modality
from hilum.xray import Xray

MODALITIES: dict[str, Modality] = {modality.kind: modality for modality in (Xray(), CT())}


def modality_of(kind: str) -> Modality:
    if kind.lower() not in MODALITIES:
        raise UsageError("unknown_kind", f"'{kind}' is not a known kind.", f"Choose from: {', '.join(MODALITIES)}.")
    return MODALITIES[kind.lower()]
