"""Panels from FHIR R4 JSON: one for each patient and day."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from hilum.analytes.units import parse_unit
from hilum.readers.labs.messages import Gathered, Subject
from hilum.readers.labs.observations import Observation
from hilum.readers.labs.panel import Panels

_NO_RESULT = {"registered", "cancelled", "entered-in-error"}
_FINALITY = {"final": 1, "amended": 2, "corrected": 2}

Resource = dict[str, Any]


def read_fhir(data: bytes, mapping: Mapping[str, str]) -> Panels:
    """A Bundle, a DiagnosticReport that contains its results, or one Observation."""
    resources = list(_resources(json.loads(data), ""))
    subjects = {
        key: _subject(resource)
        for address, resource in resources
        if resource.get("resourceType") == "Patient"
        for key in (address, f"Patient/{resource.get('id')}", f"#{resource.get('id')}")
    }
    only = next(iter(subjects.values())) if len(set(subjects.values())) == 1 else Subject()
    observed = [each for _, each in resources if each.get("resourceType") == "Observation"]
    days = {_time(each)[:10] for each in observed} - {""}
    gathered = Gathered()
    for each in observed:
        stated = each.get("subject", {})
        reference = stated.get("reference") or stated.get("identifier", {}).get("value", "")
        relative = "/".join(reference.split("/")[-2:])
        subject = subjects.get(reference) or subjects.get(relative) or Subject(relative.rpartition("/")[2])
        subject = subject if reference else only
        when = _time(each) or (min(days) if len(days) == 1 else "")
        for part in (each, *each.get("component", ())):
            if each.get("status") not in _NO_RESULT and (result := _result(part)):
                panel = gathered.panel((subject, when[:10]), subject, when)
                gathered.add(
                    Observation(panel, _names(part), *result, (_FINALITY.get(each.get("status", ""), 0), when))
                )
    return gathered.panels(mapping)


def _resources(resource: Resource, address: str) -> Iterator[tuple[str, Resource]]:
    yield address, resource
    for entry in resource.get("entry", ()) if resource.get("resourceType") == "Bundle" else ():
        yield from _resources(entry.get("resource", {}), entry.get("fullUrl", ""))
    for contained in resource.get("contained", ()):
        yield from _resources(contained, "")


def _subject(patient: Resource) -> Subject:
    """A record number names the patient as other systems do. A resource's own id is only the server's."""
    identifiers = sorted(patient.get("identifier", ()), key=lambda each: "MR" not in _codes(each.get("type", {})))
    identifier = next((each["value"] for each in identifiers if "value" in each), patient.get("id", ""))
    sex = patient.get("gender", "")
    return Subject(str(identifier), sex * (sex in ("male", "female")), patient.get("birthDate", ""))


def _time(observation: Resource) -> str:
    period = observation.get("effectivePeriod", {})
    return str(observation.get("effectiveDateTime") or observation.get("effectiveInstant") or period.get("start", ""))


def _codes(concept: Resource) -> list[str]:
    return [str(each.get("code", "")) for each in concept.get("coding", ())]


def _names(part: Resource) -> tuple[str, ...]:
    concept = part.get("code", {})
    return (concept.get("text", ""), *_codes(concept), *(each.get("display", "") for each in concept.get("coding", ())))


def _result(part: Resource) -> tuple[str, str] | None:
    """The value and its unit. UCUM's code is meant for programs, and comes before the text."""
    quantity = part.get("valueQuantity", {})
    if "value" in quantity:
        units = [str(quantity.get(key, "")) for key in ("code", "unit")]
        # With an exponent, so that its point is never taken to group thousands.
        value = f"{quantity.get('comparator', '')}{float(quantity['value']):.9e}"
        return value, next(filter(parse_unit, units), units[1] or units[0])
    plain = next((part[key] for key in ("valueString", "valueInteger", "valueBoolean") if key in part), None)
    return None if plain is None else (str(plain), "")
