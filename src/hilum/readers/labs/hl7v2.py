"""Panels from HL7 v2 ORU messages: one for each patient of each message."""

import re
from collections.abc import Mapping
from typing import Any

import hl7

from hilum.errors import Refusal
from hilum.readers.labs.messages import Gathered, Subject
from hilum.readers.labs.observations import Observation
from hilum.readers.labs.panel import Panels
from hilum.readers.labs.sheets import is_blood

# Table 0085: deleted, pending, not asked, about the order, for another patient, cannot be obtained.
_NO_RESULT = {"D", "I", "N", "O", "W", "X"}
_FINALITY = {"F": 1, "U": 1, "C": 2}
_NUMERIC_TYPES = {"NM", "SN", "ST", ""}
_CHARACTER_SET = 18


def read_hl7(data: bytes, mapping: Mapping[str, str]) -> Panels:
    gathered = Gathered()
    # Files end their segments in any way, and may keep the framing of the wire.
    segments = [line for line in re.split(rb"[\r\n\x0b\x1c]+", data.replace(b"\xef\xbb\xbf", b"")) if line.strip()]
    starts = [place for place, line in enumerate(segments) if line.startswith(b"MSH")]
    for start, end in zip(starts, [*starts[1:], len(segments)], strict=True):
        _gather(hl7.parse(b"\r".join(segments[start:end]), encoding=_encoding(segments[start])), start, gathered)
    return gathered.panels(mapping)


def _encoding(header: bytes) -> str:
    declared = b"".join(header.split(header[3:4])[_CHARACTER_SET - 1 : _CHARACTER_SET]).decode("ascii")
    return f"iso8859-{declared[5:]}" if declared.startswith("8859/") else "gb18030" if "18030" in declared else "utf-8"


def _gather(message: Any, number: int, gathered: Gathered) -> None:
    header = message.segment("MSH")
    if _part(header, 9) not in ("ORU", "OUL"):
        raise Refusal("unsupported_format", "This HL7 message is not one of results.", "Send the ORU^R01 message.")
    subject, patients, drawn, blood = Subject(), 0, "", True
    for segment in message:
        name = str(segment[0])
        if name == "PID":
            sex = _part(segment, 8)
            subject = Subject(_part(segment, 3) or _part(segment, 2), sex * (sex in ("M", "F")), _part(segment, 7))
            patients += 1
        elif name == "OBR":
            drawn, blood = _part(segment, 7), is_blood(" ".join(map(str, (*segment[4:5], *segment[15:16]))))
            blood &= _part(segment, 15) != "UR"
        elif name == "OBX" and blood and _part(segment, 2) in _NUMERIC_TYPES:
            when = _part(segment, 14) or drawn or _part(header, 7)
            panel = gathered.panel((number, patients), subject, when)
            if _part(segment, 11) not in _NO_RESULT and (value := _value(segment)):
                names = tuple(_part(segment, 3, place) for place in (1, 4, 2, 5))
                unit = _part(segment, 6) or _part(segment, 6, 2)
                # Some senders do not escape the caret of 10^9/L.
                unit = f"{unit}^{_part(segment, 6, 2)}" if unit.endswith("10") else unit
                gathered.add(Observation(panel, names, value, unit, (_FINALITY.get(_part(segment, 11), 0), when)))


def _value(segment: Any) -> str:
    """A structured number is a comparator, a number, and perhaps a separator and a second number."""
    return "".join(_part(segment, 5, place) for place in range(1, 5 if _part(segment, 2) == "SN" else 2))


def _part(segment: Any, field: int, component: int = 1) -> str:
    try:
        return str(segment.extract_field(field_num=field, component_num=component)).strip().strip('"')
    except IndexError:
        return ""
