"""Which findings a set of class names gives."""

from collections.abc import Collection, Mapping

from hilum.errors import UsageError

_NOT_COVID = {"non_covid", "non-covid", "non covid", "noncovid"}
# Names for the class that is no finding.
NEGATIVE_CLASSES = frozenset(
    {"normal", "healthy", "negative", "control", "clear", "none", "no", "false", "0"}
    | {"no finding", "no findings", "no_finding", "no_findings", *_NOT_COVID}
)
# A finding also covers these classes.
_COVERS = {"pneumonia": ("covid", "viral pneumonia", "bacterial pneumonia")}
MAX_CLASSES = 32


def findings_of(classes: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Each finding's classes, the widest finding first."""
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise UsageError(
            "wrong_classes",
            f"A classifier needs 2 to {MAX_CLASSES} classes, and the usable cases have {len(classes)}.",
            "Check the labels.",
        )
    findings = {
        name: tuple(each for each in (name, *_COVERS.get(name, ())) if each in classes)
        for name in sorted(set(classes) - NEGATIVE_CLASSES)
    }
    findings = {name: covered for name, covered in findings.items() if len(covered) < len(classes)}
    if not findings:
        raise UsageError("wrong_classes", "Every label means that nothing was found.", "Check the labels.")
    return dict(sorted(findings.items(), key=lambda item: -len(item[1])))


def wider_finding(name: str, findings: Mapping[str, tuple[str, ...]]) -> str | None:
    """The finding that includes this one, as pneumonia includes COVID-19."""
    return next((other for other, classes in findings.items() if set(findings[name]) < set(classes)), None)


def side_of(label: str, name: str, positive: Collection[str], classes: Collection[str]) -> bool | None:
    """Whether a case has a bundle's finding. None if its label does not tell."""
    if label in positive or label in _COVERS.get(name, ()):
        return True
    if label in classes:
        return False
    if label in _NOT_COVID:
        return False if name == "covid" else None
    return False if label in NEGATIVE_CLASSES or any(label in _COVERS.get(each, ()) for each in classes) else None
