"""One module on its way to one target: what the passes share."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from lowtide.errors import LimitError, UnsupportedError
from lowtide.ir.module import Inst, Module
from lowtide.ir.types import Types
from lowtide.limits import MAX_COPIED_SCALARS
from lowtide.ops.expr import Value
from lowtide.opt.constants import Constants
from lowtide.passes.carriers import Carriers
from lowtide.passes.modes import FloatModes
from lowtide.plan.search import Plan, plan_for
from lowtide.spirv.opmap import Codes
from lowtide.target.options import Options, effective_profile

_SMALL_COPY = 16  # A 4x4 matrix. Such copies grow a module only in proportion to its size.

# A template's step in one module: the type of its result and of any pair of results, and for each
# operand the value, its type, and its id if it is a constant.
TypedStep = tuple[int, int, list[tuple[Value, int, int]]]


class Job:
    def __init__(self, module: Module, options: Options, ir3: bool = False) -> None:
        self.module = module
        self.options = options
        self.ir3 = ir3
        profile = effective_profile(options)
        self.profile = profile._replace(native=profile.ir3_native) if ir3 else profile
        self.types = Types(module)
        self.codes = Codes(module)
        self.constants = Constants(module, self.types, self.codes)
        self.notes: list[str] = []  # What still keeps the output off the platform, a line each.
        self.lowered = Counter[str]()  # The instructions replaced, by operation.
        self.gone: set[int] = set()  # Ids that are no longer defined.
        self.replaced: set[int] = set()  # Ids that another instruction defines now.
        self.stale_decorations: set[Inst] = set()
        self.declarations: dict[int, Inst | None] = {}  # Of rewritten variables. None if merged.
        self.merged: dict[int, int] = {}  # For each merged variable, the one that took its place.
        self.typed_steps: dict[Value, TypedStep] = {}
        self.retyped = False  # Some global has a new type, or depends on a later one.
        self._copied = 0

    @cached_property
    def modes(self) -> FloatModes:
        return FloatModes(self.module, self.options, self.profile)

    @cached_property
    def carriers(self) -> Carriers:
        return Carriers(self.types, self.profile, self.modes, self.options)

    @cached_property
    def plan(self) -> Plan:
        return plan_for(self.options, self.carriers.registers, self.ir3)

    def lacks(self, gap: str) -> bool:
        return gap in self.profile.lacks

    def note(self, predicate: str) -> None:
        """Tell the user something of the target that the output cannot make up for."""
        if (line := f"{self.profile.name} {predicate}") not in self.notes:
            self.notes.append(line)

    def count_copy(self, numbers: int) -> None:
        """Account for an aggregate that is moved piece by piece."""
        self._copied += numbers if numbers > _SMALL_COPY else 0
        if self._copied > MAX_COPIED_SCALARS:
            cause = (
                f"with this, the module copies more than {MAX_COPIED_SCALARS} numbers one by one"
            )
            raise LimitError("", f"{cause}; use a loop")

    def current_type(self, value: int) -> int:
        """The type of a global or of one of the input's values, once types are rewritten."""
        return self.carriers.of(self.module.defs[value].type)

    def refusal(self, inst: Inst, cause: str) -> UnsupportedError:
        """For a global. Within a function the rewriter adds the place."""
        return UnsupportedError(self.module.place(inst), cause)
