"""Chooses an instruction for each step. A Boolean is 0 or 1 in a full register."""

from __future__ import annotations

from lowtide.errors import UnsupportedError
from lowtide.ir3 import flow
from lowtide.ir3.code import (
    PREDICATE,
    Block,
    Instruction,
    Location,
    Register,
    Source,
    Temporary,
    move,
)
from lowtide.ir3.generation import REGISTER_COUNT
from lowtide.ir3.places import Place
from lowtide.ops.expr import F32, I32, Value
from lowtide.ops.ieee import SINGLE

# The first of three registers for the instructions whose operands must be neighbours. They follow
# the local id, and are kept free only in a shader that has such an instruction.
STAGING = Register("r", 3)


def _table(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


_COMPARISONS = _table(
    """ieq=cmps.s.eq ine=cmps.s.ne ult=cmps.u.lt uge=cmps.u.ge ilt=cmps.s.lt ige=cmps.s.ge
    feq=cmps.f.eq fneu=cmps.f.ne flt=cmps.f.lt fge=cmps.f.ge"""
)
# These take their operands in order, and so do the comparisons.
_PLAIN = _table(
    """iadd=add.u isub=sub.u umin=min.u umax=max.u imin=min.s imax=max.s
    iand=and.b ior=or.b ixor=xor.b inot=not.b band=and.b bor=or.b bxor=xor.b
    ishl=shl.b ushr=shr.b ishr=ashr.b bitfield_reverse=bfrev.b bit_count=cbits.b
    umul_16x16=mull.u umul_low=mull.u imadsh_mix16=madsh.m16 imul24=mul.s24 imad24=mad.s24
    ufind_msb_rev=clz.b ifind_msb_rev=clz.s
    fadd=add.f fmul=mul.f ffma=mad.f32 fmin=min.f fmax=max.f fsign=sign.f
    ffloor=floor.f fceil=ceil.f ftrunc=trunc.f fround_even=rndne.f
    frcp=rcp frsq=rsq fsqrt=sqrt fexp2=exp2 flog2=log2"""
)
_CONVERSIONS = _table("u2f32=cov.u32f32 i2f32=cov.s32f32 f2u32=cov.f32u32 f2i32=cov.f32s32")


def select_instructions(graph: list[flow.Block]) -> list[Block]:
    selector = _Selector(graph[0].place)
    blocks = {old: Block(old.place) for old in graph}
    for old, block in blocks.items():
        selector.code = block.code
        selector.operands.update({phi: Temporary() for phi in old.phis})
        for value, selector.place in old.steps:
            selector.operands[value] = selector.step(value)
        block.successors = [blocks[old.successors[w]] for w in (True, False) if w in old.successors]
        if old.condition is not None:
            selector.place = old.place
            if selector.set_predicate(old.condition):
                block.successors.reverse()
    for old, block in blocks.items():
        sources = [blocks[predecessor] for predecessor in old.predecessors]
        for phi, inputs in old.phis.items():
            result = selector.operands[phi]
            assert isinstance(result, Temporary)
            block.phis[result] = dict(zip(sources, map(selector.operand, inputs), strict=True))
    return list(blocks.values())


def _name(value: Value) -> str:
    return value.op.name if value.op else ""


def _as_zero_test(condition: Value) -> tuple[Value, bool]:
    """A value that is not zero just when the condition holds, or, if True, when it does not."""
    name = _name(condition)
    if name == "bnot":
        inner, inverted = _as_zero_test(condition.args[0])
        return inner, not inverted
    if name in ("ine", "ieq") and condition.args[1].constant == 0:
        return condition.args[0], name == "ieq"
    return condition, False


class _Selector:
    def __init__(self, place: Place) -> None:
        self.code: list[Instruction] = []
        self.place = place
        self.operands: dict[Value, Location | int] = {}

    def operand(self, value: Value) -> Location | int:
        return self.operands[value] if value.constant is None else value.constant

    def _source(self, value: Value, takes_absolute: bool = True) -> Source:
        """For arithmetic, which negates a float or takes its magnitude for nothing."""
        if _name(value) == "fneg":
            return self._source(value.args[0], takes_absolute).negated()
        if _name(value) == "fabs" and takes_absolute:
            return Source(self._source(value.args[0]).value, absolute=True)
        return Source(self.operand(value))

    def _emit(
        self, opcode: str, *sources: Source, form: str = "", flags: tuple[str, ...] = ()
    ) -> Temporary:
        result = Temporary()
        self.code.append(Instruction(opcode, [result], list(sources), self.place, form, flags))
        return result

    def _copy(self, register: Register) -> Temporary:
        self.code.append(move(result := Temporary(), register, self.place))
        return result

    def step(self, value: Value) -> Location | int:
        if isinstance(value.op, flow.Input):
            register = value.op.register
            if register.file == "c":
                return register
            return Temporary(register) if register.number < REGISTER_COUNT else self._copy(register)
        if isinstance(value.op, flow.Access):
            return self._access(value.op, [Source(self.operand(arg)) for arg in value.args])
        name = _name(value)
        if opcode := _PLAIN.get(name) or _COMPARISONS.get(name):
            return self._emit(opcode, *(self._source(arg, name != "ffma") for arg in value.args))
        if name in _CONVERSIONS:
            form = "(even){0}, {1}" if value.type is F32 else ""  # The default is toward zero.
            return self._emit(_CONVERSIONS[name], Source(self.operand(value.args[0])), form=form)
        if name in ("float_bits", "as_float"):
            return self.operand(value.args[0])
        if name in ("bcsel", "fcsel", "bool_csel"):
            return self._select(*value.args)
        return self._with_modifiers(value)

    def _with_modifiers(self, value: Value) -> Temporary:
        """Operations that are another's instruction, with a modifier or a fixed operand."""
        a = self._source(value.args[0])
        match _name(value):
            case "fneg" | "fabs":
                return self._emit("absneg.f", self._source(value))
            case "ineg":
                return self._emit("absneg.s", a.negated())
            case "iabs":
                return self._emit("absneg.s", a._replace(absolute=True))
            case "fsub":
                return self._emit("add.f", a, self._source(value.args[1]).negated())
            case "fsat":
                return self._emit("max.f", a, a, flags=("sat",))
            case "bnot":
                return self._emit("xor.b", a, Source(1))
            case "fisnan":
                return self._emit("cmps.f.ne", a, a)
            case "fisinf":
                magnitude = Source(a.value, absolute=True)
                return self._emit("cmps.f.eq", magnitude, Source(SINGLE.infinity))
        cause = f"the profile offers {value.op}, but the ir3 back end has no instruction for it"
        raise UnsupportedError(str(self.place), cause)

    def _select(self, condition: Value, yes: Value, no: Value) -> Location | int:
        if (yes.constant, no.constant) == (1, 0):
            return self.operand(condition)
        if (yes.constant, no.constant) == (I32.mask, 0):
            return self._emit("absneg.s", Source(self.operand(condition), negate=True))
        tested, inverted = _as_zero_test(condition)
        operands = (no, tested, yes) if inverted else (yes, tested, no)
        return self._emit("sel.b32", *(Source(self.operand(value)) for value in operands))

    def set_predicate(self, condition: Value) -> bool:
        """Compare into the predicate. Returns whether it holds the condition's opposite."""
        tested, inverted = _as_zero_test(condition)
        if opcode := _COMPARISONS.get(_name(tested)):
            sources = list(map(self._source, tested.args))
        else:
            opcode, sources = "cmps.s.ne", [Source(self.operand(tested)), Source(0)]
        self.code.append(Instruction(opcode, [PREDICATE], sources, self.place))
        return inverted

    def _access(self, access: flow.Access, sources: list[Source]) -> Location | int:
        if access.name not in ("load", "store"):
            return self._size(access) if access.name == "size" else self._atomic(access, *sources)
        is_load = access.name == "load"
        if access.space == "buffer":
            opcode = "ib.b.untyped.1d.u32.1.imm"
            form = f"{'{0}, {1}' if is_load else '{1}, {0}'}, {access.buffer}"
        else:
            letter, offset = access.space[0], f"+{access.offset}" if access.offset else ""
            opcode = f"{letter}.u32"
            form = (
                f"{{0}}, {letter}[{{1}}{offset}], 1"
                if is_load
                else f"{letter}[{{0}}{offset}], {{1}}, 1"
            )
        if is_load:
            return self._emit(f"ld{opcode}", *sources, form=form)
        self.code.append(Instruction(f"st{opcode}", [], sources, self.place, form))
        return 0

    def _size(self, access: flow.Access) -> Temporary:
        written: list[Location] = [STAGING.after(n) for n in range(3)]  # It has no write mask.
        form = f"{{0}}, {access.buffer}"
        self.code.append(
            Instruction("resinfo.b.untyped.1d.u32.1.imm", written, [], self.place, form)
        )
        return self._copy(STAGING)

    def _atomic(self, access: flow.Access, address: Source, *values: Source) -> Temporary:
        kind = f"{access.name}.untyped.1d.{'s' if access.signed else 'u'}32.1"
        if access.space == "global":
            return self._emit(f"atomic.g.{kind}.g", address, *values)
        # The result and the values are one operand, which the hardware reads whole.
        for n, value in enumerate(values, 1):
            self.code.append(move(STAGING.after(n), value.value, self.place))
        sources = [address, *(Source(STAGING.after(n)) for n in range(len(values) + 1))]
        form = f"{{0}}, {{1}}, {access.buffer}"
        self.code.append(Instruction(f"atomic.b.{kind}.imm", [STAGING], sources, self.place, form))
        return self._copy(STAGING)
