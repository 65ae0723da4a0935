"""Why lowtide refuses an input. Every error reads as `file: place: cause`."""

from __future__ import annotations

# The reader checks a module's structure but not its types. A pass that meets ill-typed code fails
# in one of these ways, which is reported as a malformed module, with the place.
ILL_TYPED = (
    LookupError,
    ValueError,
    TypeError,
    AssertionError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    StopIteration,
)


class LowtideError(Exception):
    """A refusal. Code that does not know the file leaves it to a caller that does."""

    def __init__(self, place: str, cause: str, file: str = "") -> None:
        super().__init__(place, cause)
        self.place = place
        self.cause = cause
        self.file = file

    def __str__(self) -> str:
        return ": ".join(_tidy(part) for part in (self.file, self.place, self.cause) if part)


def _tidy(text: str) -> str:
    """Text that quotes an input may hold anything, at any length."""
    if len(text) > 800:
        text = f"{text[:400]} ... {text[-395:]}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class MalformedError(LowtideError):
    """The input is not valid SPIR-V, or its source does not compile."""

    @classmethod
    def ill_typed(cls, place: str) -> MalformedError:
        cause = "the types or operands here are not valid SPIR-V; spirv-val will say more"
        return cls(place, f"{cause} (if it accepts the module, this is a bug in lowtide)")


class UnsupportedError(LowtideError):
    """The input is valid, but cannot be made right for the target."""


class LimitError(LowtideError):
    """The input is past one of the stated limits."""


class ProfileError(LowtideError):
    """A target profile cannot be read, or says something impossible."""


class UsageError(LowtideError):
    """An option names something that does not exist, or contradicts another."""


class HostError(LowtideError):
    """A file, program, package or device that the job needs is missing or failed."""


class LowtideWarning(UserWarning):
    """The module was lowered, but something else keeps it off the platform."""
