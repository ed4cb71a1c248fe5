"""Which findings a set of class names gives."""

import re
from collections.abc import Collection, Iterator, Mapping

from hilum.errors import UsageError
from hilum.readers.values import words

MAX_CLASSES = 32
# Names for the class that is no finding.
_HEALTHY = {"normal", "healthy", "negative", "neg", "control", "clear", "none", "no", "false", "0"}
_HEALTHY |= {"no finding", "no findings", "not detected"}
# Where a bundle has one finding, these can only mean it.
_AFFIRMING = {"positive", "pos", "detected", "yes", "true", "1"}
_DENIAL = re.compile(r"(?:no|non|not|without) (.+)|non(covid)|(.+) negative")
_COVID = re.compile(r"(covid ?(19)?|sars cov 2)( pneumonia| positive)?")
_OTHER_PNEUMONIA = re.compile(r"(.+ )?pneumonia")


def findings_of(classes: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Each finding's classes. `pneumonia` comes first, and a finding before those that it includes."""
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise UsageError(
            "wrong_classes",
            f"A classifier needs 2 to {MAX_CLASSES} classes, and the usable cases have {len(classes)}.",
            "Check the labels.",
        )
    names = sorted(name for name in classes if not is_healthy(name) and not _denied(name))
    findings = {name: (name, *(each for each in names if each != name and _includes(name, each))) for name in names}
    findings = {name: covered for name, covered in findings.items() if len(covered) < len(classes)}
    if not findings:
        raise UsageError("wrong_classes", "Every label means that nothing was found.", "Check the labels.")
    return dict(sorted(findings.items(), key=lambda item: item[0] != "pneumonia"))


def wider_finding(name: str, findings: Mapping[str, tuple[str, ...]]) -> str | None:
    """The finding that includes this one, as pneumonia includes COVID-19."""
    return next((other for other, classes in findings.items() if set(findings[name]) < set(classes)), None)


def side_of(label: str, name: str, positive: Collection[str], classes: Collection[str]) -> bool | None:
    """Whether a case has a bundle's finding. None if its label does not tell."""
    if label in classes:
        return label in positive
    if denied := _denied(label):
        return False if _includes(denied, name) else None
    if _includes(name, label) or (len(classes) == 2 and _plain(label) in _AFFIRMING):
        return True
    return False if is_healthy(label) or any(_includes(each, label) for each in classes) else None


def describe_sides(
    findings: Mapping[str, tuple[str, ...]], classes: Collection[str], labels: Collection[str]
) -> Iterator[str]:
    """How `labels` are understood, so that a user sees a misread one before any work is done."""
    for name, positive in findings.items():
        yes, no, unknown = (
            ", ".join(label for label in sorted(labels) if side_of(label, name, positive, classes) is side)
            for side in (True, False, None)
        )
        ignored = f" Unknown to the model, and in no metric: {unknown}." if unknown else ""
        yield f"Finding {name}: {yes or 'no label'} against {no or 'no label'}.{ignored}"


def label_of(text: str) -> str:
    # Data frames save the classes 0 and 1 as 0.0 and 1.0.
    return class_name(re.sub(r"^(\d+)\.0$", r"\1", words(text)))


def class_name(label: str) -> str:
    """One name for the spellings of COVID-19. Other labels keep their own."""
    return "covid" if _COVID.fullmatch(_plain(label)) else label


def is_healthy(label: str) -> bool:
    return _plain(label) in _HEALTHY


def _includes(wide: str, narrow: str) -> bool:
    wide, narrow = _plain(wide), _plain(narrow)
    return wide == narrow or (wide == "pneumonia" and (narrow == "covid" or bool(_OTHER_PNEUMONIA.fullmatch(narrow))))


def _denied(label: str) -> str | None:
    """What a label such as `no pneumonia` rules out. `non-covid pneumonia` is a pneumonia, and no denial."""
    match = _DENIAL.fullmatch(_plain(label))
    subject = next(filter(None, match.groups())) if match and not is_healthy(label) else None
    return None if subject is None or subject.endswith(" pneumonia") else class_name(subject)


def _plain(label: str) -> str:
    return " ".join(re.split(r"[\s_-]+", label))
