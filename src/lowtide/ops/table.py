"""Operations: the `@op` decorator, and names such as `fmod@64`.

An operation's meaning is a function over primitives. That one definition serves the constant
folder, the interpreter and the prover. Its annotations are its signature: `Int` and `Float` have
the operation's width, `Word` and `Single` have 32 bits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from lowtide.errors import UsageError
from lowtide.ops.expr import OPERATIONS, Bool, Float, Int, Operator, Type, Value, type_of

P = ParamSpec("P")
R = TypeVar("R", bound=Value, covariant=True)

INTS = (8, 16, 32, 64)
FLOATS = (16, 32, 64)
_ANNOTATIONS: dict[str, tuple[type[Value], int]] = {
    "Int": (Int, 0),
    "Float": (Float, 0),
    "Word": (Int, 32),
    "Single": (Float, 32),
    "Bool": (Bool, 1),
}


def annotated_types(function: Callable[..., Any], width: int) -> list[Type[Any]]:
    """The types of a function's parameters, and last of its result, at one width."""
    kinds = (_ANNOTATIONS[name] for name in function.__annotations__.values())
    return [type_of(kind, fixed or width) for kind, fixed in kinds]


class Operation(Operator, Generic[P, R]):
    """One operation at all of its widths. Calling it adds a node to the graph."""

    def __init__(
        self,
        name: str,
        meaning: Callable[P, R],
        widths: Sequence[int],
        result_width: int | None,
        commutes: bool,
        native: str,
    ) -> None:
        self.name = name
        self.meaning: Callable[..., R] = meaning
        self.widths = tuple(widths)
        self.commutes = commutes
        self.native = native
        self.ir3_only = False  # True of a machine instruction that SPIR-V cannot say.
        # Set by `ops.identities`: a simpler value for a node, and the bits that a node may set.
        self.simplify: Callable[..., Value | None] | None = None
        self.bound: Callable[..., int] | None = None
        self._result_width = result_width
        self._signatures: dict[int, tuple[tuple[Type[Any], ...], Type[Any]]] = {}
        operands = list(meaning.__annotations__.values())[:-1]
        self._sized = [i for i, name in enumerate(operands) if name in ("Int", "Float")]

    @property
    def summary(self) -> str:
        return " ".join((self.meaning.__doc__ or "").split())

    def signature(self, width: int) -> tuple[tuple[Type[Any], ...], Type[Any]]:
        """The operands' types and the result's."""
        if width not in self._signatures:
            if width not in self.widths:
                raise TypeError(f"there is no {self.name}@{width}")
            *operands, result = annotated_types(self.meaning, width)
            if self._result_width:
                result = type_of(result.kind, self._result_width)
            self._signatures[width] = tuple(operands), result
        return self._signatures[width]

    def width_of(self, operands: Sequence[Any]) -> int:
        """The width that operands select. Python numbers have none; alone they mean 32."""
        for position in self._sized:
            if not isinstance(operand := operands[position], int | float):
                return operand.type.width  # type: ignore[no-any-return]
        return 32

    def __call__(self, *operands: Value | int | float) -> R:
        types, result = self.signature(self.width_of(operands))
        args = [
            operand if isinstance(operand, Value) else expected.literal(operand)
            for operand, expected in zip(operands, types, strict=True)
        ]
        if tuple(arg.type for arg in args) != types:
            raise TypeError(f"{self.name} takes {types}, not {args}")
        return self.build(result, args)  # type: ignore[return-value]

    def build(self, result: Type[Any], args: Sequence[Value]) -> Value:
        constants = [arg for arg in args if arg.constant is not None]
        if len(constants) == len(args):
            # Outside its domain the meaning does not fold, and the operation stays.
            if (folded := self.meaning(*args)).constant is not None:
                return folded
        elif constants and self.commutes:
            args = [arg for arg in args if arg.constant is None] + constants
        if self.simplify and (simpler := self.simplify(*args)) is not None:
            return simpler
        ones = self.bound(*args) & result.mask if self.bound else result.mask
        value: Value = result.kind(result, self, tuple(args), None, ones)
        return value if ones else result.constant(0)


AnyOperation = Operation[..., Any]


def op(
    widths: Sequence[int],
    *,
    name: str = "",
    result_width: int | None = None,
    commutes: bool = False,
    native: str = "exact",
) -> Callable[[Callable[P, R]], Operation[P, R]]:
    """Declare an operation from its meaning.

    `commutes` moves constant operands last. `native` says how far hardware may stray from the
    meaning when it has the operation:

    - `exact`: not at all;
    - `flushes`: it may read and write a denormal as zero, and lose the sign of a zero;
    - `rounds`: it flushes, and an inexact result may be either neighbour;
    - `approximates`: it flushes, and errs by as many ULP as the profile says;
    - `free`: it is exact, and only moves bits between types that the target has.
    """

    def declare(meaning: Callable[P, R]) -> Operation[P, R]:
        called = name or meaning.__name__
        operation = Operation(called, meaning, widths, result_width, commutes, native)
        OPERATIONS[called] = operation
        return operation

    return declare


def parse_name(text: str) -> tuple[AnyOperation, int | None]:
    """The operation and the width, if any, that `udiv` or `fmod@64` names."""
    name, at, width = text.strip().lower().partition("@")
    if name not in OPERATIONS:
        import difflib

        close = difflib.get_close_matches(name, OPERATIONS, 3)
        hint = f"did you mean {' or '.join(close)}?" if close else "`lowtide explain` lists them"
        raise UsageError(f"operation {text!r}", f"there is no such operation; {hint}")
    operation: AnyOperation = OPERATIONS[name]
    widths = [str(w) for w in operation.widths]
    if at and width not in widths:
        raise UsageError(f"operation {text!r}", f"the widths of {name} are {', '.join(widths)}")
    return operation, int(width) if at else None
