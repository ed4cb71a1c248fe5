"""The one family of errors. Each has a stable code, a cause and a remedy."""


class HilumError(Exception):
    """Something that the user can put right. `code` is stable; the wording is not."""

    def __init__(self, code: str, cause: str, remedy: str) -> None:
        super().__init__(code, cause, remedy)
        self.code = code
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


class UsageError(HilumError):
    """The request cannot be carried out: a wrong option, bundle, manifest or destination."""


class Refusal(HilumError):
    """One input cannot be scored. The others go on, and a refusal never reads as a negative."""


class OtherKind(Refusal):
    """The input looks like one that another modality scores."""
