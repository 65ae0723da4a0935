"""Which variant of an operation an instruction means, given the options and execution modes."""

from __future__ import annotations

from functools import cached_property

from lowtide.errors import UnsupportedError
from lowtide.ir.grammar import Decoration, ExecutionMode
from lowtide.ir.module import Function, Inst, Module
from lowtide.ops.convert import ROUNDED, f2f, i2f, u2f
from lowtide.ops.ieee import ROUNDING_MODES
from lowtide.ops.languages import VARIANTS
from lowtide.ops.table import AnyOperation
from lowtide.target.options import Options, half_rounding_of
from lowtide.target.profile import Profile

_ROUNDINGS = {ExecutionMode.RoundingModeRTE: "rtne", ExecutionMode.RoundingModeRTZ: "rtz"}
_TO_FLOAT = {op: width for family in (f2f, i2f, u2f) for width, op in family.items()}
Setting = tuple[int, int]  # An execution mode, and the float width that it binds.


class FloatModes:
    def __init__(self, module: Module, options: Options, profile: Profile) -> None:
        self.module = module
        self.profile = profile
        self.variants = VARIANTS[profile.semantics]
        self.half_rounding = half_rounding_of(options)
        # Without its execution mode, a native pack or unpack may flush a half denormal.
        self.loses_half_denormals = 16 not in profile.storage_widths and any(
            inst.operands[1:] == [ExecutionMode.DenormPreserve, 16] for inst in module.modes
        )
        self._declared: dict[int, set[Setting]] = {}
        for inst in module.modes:
            if inst.operands[1] in (*_ROUNDINGS, ExecutionMode.DenormFlushToZero):
                entry, mode, width = inst.operands
                self._declared.setdefault(entry, set()).add((mode, width))
        self.has_fast_math_defaults = any(
            inst.operands[1] == ExecutionMode.FPFastMathDefault for inst in module.modes
        )

    @cached_property
    def _reaching(self) -> dict[int, set[frozenset[Setting]]]:
        """For each function, the settings of each entry point that calls it."""
        calls = {function.id: function.callees() for function in self.module.functions}
        reaching: dict[int, set[frozenset[Setting]]] = {}
        for entry in self.module.entry_points:
            settings = frozenset(self._declared.get(entry.operands[1], ()))
            work = [entry.operands[1]]
            while work:
                callee = work.pop()
                if settings not in reaching.setdefault(callee, set()):
                    reaching[callee].add(settings)
                    work += calls.get(callee, ())
        return reaching

    def binds(self, function: Function, mode: int, width: int) -> bool:
        if not self._declared:
            return False
        answers = {(mode, width) in found for found in self._reaching.get(function.id, ())}
        if len(answers) > 1 and mode != ExecutionMode.RoundingModeRTE:
            cause = "entry points with different float modes share it; put them in separate modules"
            raise UnsupportedError("", cause)
        return True in answers

    def flushes(self, function: Function, width: int) -> bool:
        return self.binds(function, ExecutionMode.DenormFlushToZero, width)

    def rounding(self, function: Function, inst: Inst, width: int) -> str:
        """The mode that the module names for a result of this width, if any."""
        if decorated := self.module.decoration(inst.result, Decoration.FPRoundingMode):
            return ROUNDING_MODES[decorated[0]]
        named = (name for mode, name in _ROUNDINGS.items() if self.binds(function, mode, width))
        return next(named, "")

    def variant(
        self, op: AnyOperation, width: int, function: Function, inst: Inst
    ) -> tuple[AnyOperation, bool]:
        """The operation meant, and whether the instruction may stay as it is, given its types."""
        native = self.profile.native
        if op not in _TO_FLOAT:
            op = self.variants.get(op, op)
            return op, (op, width) in native
        result_width = _TO_FLOAT[op]
        named = self.rounding(function, inst, result_width)
        mode = named or (self.half_rounding if result_width == 16 else "")
        rounded = ROUNDED.get((op, mode))
        if rounded is None or width not in rounded.widths:
            if mode in ("ru", "rd") and result_width != 16:
                raise UnsupportedError("", "Vulkan has no conversions that round up or down")
            return op, (op, width) in native
        # Only the module itself can tell the driver a mode.
        return rounded, bool(named) and (rounded, width) in native
