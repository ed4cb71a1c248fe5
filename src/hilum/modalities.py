"""The kinds of input that Hilum knows."""

from hilum.ct import CT
from hilum.errors import UsageError
from hilum.labs import Fusion, Labs
from hilum.modality import Modality
from hilum.sound import Breath, Cough
from hilum.xray import Xray

# An input is offered to them in this order.
MODALITIES: dict[str, Modality] = {
    modality.kind: modality for modality in (Xray(), CT(), Cough(), Breath(), Fusion(), Labs())
}


def modality_of(kind: str) -> Modality:
    if kind.lower() not in MODALITIES:
        raise UsageError("unknown_kind", f"'{kind}' is not a known kind.", f"Choose from: {', '.join(MODALITIES)}.")
    return MODALITIES[kind.lower()]
