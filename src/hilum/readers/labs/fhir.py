"""Panels from FHIR R4 JSON: one for each patient and day."""

import json
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from hilum.analytes.units import parse_unit
from hilum.errors import Refusal
from hilum.readers.labs.messages import Gathered, Subject
from hilum.readers.labs.observations import FINALITY, NO_RESULT, Observation, is_blood
from hilum.readers.labs.panel import Panels

Resource = dict[str, Any]
Owner = tuple[Hashable, Subject]


class _Entry(NamedTuple):
    address: str
    resource: Resource
    container: Resource
    contained: Mapping[str, Resource]
    """The container's resources, by `#id`."""


def read_fhir(data: bytes, mapping: Mapping[str, str], wanted: Collection[str]) -> Panels:
    """A Bundle, a DiagnosticReport that contains its results, or one Observation."""
    entries = list(_entries(json.loads(data), ""))
    patients = {
        key: resource
        for address, resource, container, _ in entries
        if resource.get("resourceType") == "Patient"
        for key in ((address, f"Patient/{resource.get('id')}") if container is resource else ())
    }
    owners = [_owner(each, patients) for each in entries]
    named = {each for each in owners if each}
    observed = [
        (each.resource, owner)
        for each, owner in zip(entries, owners, strict=True)
        if each.resource.get("resourceType") == "Observation"
    ]
    if len(named) > 1 and not all(owner for _, owner in observed):
        raise Refusal(
            "no_patient", "The file has several patients, and a result that names none.", "Give each a subject."
        )
    days, gathered = {_time(each)[:10] for each, _ in observed} - {""}, Gathered()
    for each, owner in observed:
        key, subject = owner or next(iter(named), ("", Subject()))
        when, status = _time(each) or (min(days) if len(days) == 1 else ""), each.get("status", "")
        usable = status not in NO_RESULT and is_blood(each.get("specimen", {}).get("display", ""))
        for part in (each, *each.get("component", ())) if usable else ():
            if result := _result(part):
                panel = gathered.panel((key, when[:10]), subject, when)
                gathered.add(Observation(panel, _names(part), *result, (when, FINALITY.get(status, 0))))
    return gathered.panels(mapping, wanted)


def _entries(resource: Resource, address: str) -> Iterator[_Entry]:
    contained = {f"#{each.get('id')}": each for each in resource.get("contained", ())}
    yield _Entry(address, resource, resource, contained)
    yield from (_Entry("", each, resource, contained) for each in resource.get("contained", ()))
    for entry in resource.get("entry", ()) if resource.get("resourceType") == "Bundle" else ():
        yield from _entries(entry.get("resource", {}), entry.get("fullUrl", ""))


def _owner(entry: _Entry, patients: Mapping[str, Resource]) -> Owner | None:
    """Whom a resource is about: what tells them from the file's other patients, and what is known of them."""
    if entry.resource.get("resourceType") == "Patient":
        return id(entry.resource), _subject(entry.resource)
    stated = entry.resource.get("subject") or entry.container.get("subject")
    if not isinstance(stated, dict):
        return None
    reference = stated.get("reference", "").partition("/_history/")[0]
    relative = "/".join(reference.split("/")[-2:])
    if reference and (patient := entry.contained.get(reference) or patients.get(reference) or patients.get(relative)):
        return id(patient), _subject(patient)
    identifier = stated.get("identifier", {}).get("value") or reference.rpartition("/")[2]
    return reference or identifier or stated.get("display"), Subject(
        identifier, "" if identifier else stated.get("display", "")
    )


def _subject(patient: Resource) -> Subject:
    """A record number names the patient as other systems do. A resource's own id is only the server's."""
    identifiers = sorted(patient.get("identifier", ()), key=lambda each: "MR" not in _codes(each.get("type", {})))
    identifier = next((each["value"] for each in identifiers if "value" in each), patient.get("id", ""))
    name, sex = (patient.get("name") or [{}])[0], patient.get("gender", "")
    spelt = " ".join([name.get("family", ""), *name.get("given", ())]).strip() or name.get("text", "")
    return Subject(str(identifier), spelt, sex * (sex in ("male", "female")), patient.get("birthDate", ""))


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
