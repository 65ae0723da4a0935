"""Seeded changes to SPIR-V modules and to profiles, which know enough structure to get deep."""

import re
from array import array

from lowtide.ir.grammar import LAYOUTS, Capability, Decoration, ExecutionMode, Op
from lowtide.ir.module import Inst, id_positions
from lowtide.ops.expr import OPERATIONS
from lowtide.spirv.read import HEADER_WORDS

_EDGES = (0, 1, 2, 3, 4, 5, 8, 12, 16, 24, 32, 64, 255, 0xFFFF, 0x10000, 0x3F800000, 0x7F800000)
_EDGES += (0x7FFFFFFF, 0x80000000, 0xFFFFFFF0, 0xFFFFFFFF)
_VALUE_OPCODES = [
    opcode
    for opcode, (has_type, *_) in LAYOUTS.items()
    if has_type and (Op.Load <= opcode <= Op.Transpose or Op.ConvertFToU <= opcode <= Op.AtomicXor)
]
_WIDTH_CAPABILITIES = {
    Op.TypeInt: {
        8: (Capability.Int8, Capability.StorageBuffer8BitAccess),
        16: (Capability.Int16, Capability.StorageBuffer16BitAccess),
        32: (),
        64: (Capability.Int64,),
    },
    Op.TypeFloat: {
        16: (Capability.Float16, Capability.StorageBuffer16BitAccess),
        32: (),
        64: (Capability.Float64,),
    },
}


def _enumerants(enumeration):
    return [value for value in vars(enumeration).values() if isinstance(value, int)]


def _pick(random, values):
    """Half the time one of the first fifty: in SPIR-V's enumerations, those of the core."""
    return random.choice(values[:50] if random.random() < 0.5 else values)


_CAPABILITIES, _DECORATIONS, _MODES = map(_enumerants, (Capability, Decoration, ExecutionMode))


def damage_bytes(data, random):
    """What a disk or a transfer does, and a word that is out of range."""
    data, at = bytearray(data), random.randrange(len(data))
    match random.randrange(5):
        case 0:
            data[at] ^= 1 << random.randrange(8)
        case 1:
            data[at] = random.randrange(256)
        case 2:
            data[at & ~3 : (at | 3) + 1] = random.choice(_EDGES).to_bytes(4, "little")
        case 3:
            del data[at & ~3 : (at & ~3) + 4 * random.randint(1, 8)]
        case 4:
            del data[at & random.choice((~0, ~3)) :]
    return bytes(data)


class Mutant:
    """A well-formed module as a flat list. Unlike the reader's, it may become anything."""

    def __init__(self, spirv, random):
        words, at = array("I", spirv).tolist(), HEADER_WORDS
        self.random, self.header, self.code = random, words[:at], []
        while at < len(words):
            opcode, end = words[at] & 0xFFFF, at + max(words[at] >> 16, 1)
            has_type, has_result = LAYOUTS.get(opcode, (False, False))[:2]
            rest = words[at + 1 : end]
            type_id = rest.pop(0) if has_type else 0
            self.code.append(Inst(opcode, type_id, rest.pop(0) if has_result else 0, rest))
            at = end

    def __bytes__(self):
        words = list(self.header)
        for inst in self.code:
            rest = [*filter(None, (inst.type, inst.result)), *inst.operands]
            words += (len(rest) + 1 << 16 | inst.opcode, *rest)
        return array("I", words).tobytes()

    def mutate(self):
        at = self.random.randrange(len(self.code))
        self.random.choice(_MUTATIONS)(self, at, self.code[at])

    def _new_id(self):
        self.header[3] += 1
        return self.header[3] - 1

    def _choose(self, wanted, before=None):
        found = [inst for inst in self.code[:before] if wanted(inst)]
        return self.random.choice(found or self.code)

    def _lookalike(self, id, before):
        """Mostly an earlier value of the same type, or an earlier type of the same kind."""
        old = self._choose(lambda inst: inst.result == id)
        match self.random.randrange(8):
            case 0:
                return self._choose(lambda inst: inst.result).result
            case 1 | 2:
                return self._choose(lambda i: i.result and (not i.type) == (not old.type)).result
        kind = old.type or -old.opcode
        return self._choose(lambda inst: (inst.type or -inst.opcode) == kind, before).result

    def _insert_after(self, opcodes, inst):
        places = [at for at, other in enumerate(self.code) if other.opcode in opcodes]
        self.code.insert(max(places, default=-1) + 1, inst)

    def change_operand(self, at, inst):
        if inst.operands:
            position = self.random.randrange(len(inst.operands))
            old = inst.operands[position]
            if position in id_positions(inst.opcode, inst.operands):
                inst.operands[position] = self._lookalike(old, at)
            else:
                nearby = (old + 1, old - 1, old + 4, old * 2, old // 2, self.random.randrange(82))
                new = self.random.choice(self.random.choice((_EDGES, nearby)))
                inst.operands[position] = new & 0xFFFFFFFF

    def change_type(self, at, inst):
        if inst.type:
            inst.type = self._lookalike(inst.type, at) or inst.type

    def change_opcode(self, at, inst):
        others = range(max(inst.opcode - 20, 0), inst.opcode + 20)
        form = LAYOUTS.get(inst.opcode, ())[:3]
        alike = [other for other in others if LAYOUTS.get(other, ())[:3] == form]
        inst.opcode = self.random.choice(alike if self.random.random() < 0.9 else others)

    def change_length(self, at, inst):
        if self.random.random() < 0.5:
            inst.operands[-1:] = ()
        else:
            inst.operands.append(self.random.choice([*inst.operands, *_EDGES[:5]]))

    def change_width(self, at, inst):
        scalar = self._choose(lambda inst: inst.opcode in _WIDTH_CAPABILITIES)
        if widths := _WIDTH_CAPABILITIES.get(scalar.opcode):
            width = self.random.choice(list(widths))
            scalar.operands[:1] = [width]
            self.code[:0] = [Inst(Op.Capability, 0, 0, [needed]) for needed in widths[width]]
            for inst in self.code:
                if inst.type == scalar.result and inst.opcode in (Op.Constant, Op.SpecConstant):
                    inst.operands = [sum(inst.operands) & 0x7F, 0][: 1 + (width > 32)]

    def change_constant(self, at, inst):
        constant = self._choose(lambda inst: inst.opcode in (Op.Constant, Op.ConstantComposite))
        forms = (Op.ConstantNull, Op.Undef, Op.SpecConstant, Op.SpecConstantComposite)
        constant.opcode = self.random.choice(forms)
        if constant.opcode in forms[:2]:
            constant.operands = []

    def change_version(self, at, inst):
        self.header[1] = 0x10000 | self.random.randrange(7) << 8

    def delete(self, at, inst):
        del self.code[at]

    def move(self, at, inst):
        self.code.insert(max(at + self.random.randint(-6, 6), 0), self.code.pop(at))

    def duplicate(self, at, inst):
        copy = Inst(inst.opcode, inst.type, inst.result and self._new_id(), list(inst.operands))
        self.code.insert(at + 1, copy)
        self.random.choice(_MUTATIONS[:4])(self, at + 1, copy)

    def add_use(self, at, inst):
        """Any instruction on a value, with operands like it, and often a result like it."""
        value = self._choose(lambda inst: inst.type and inst.opcode > Op.Variable)
        at = self.code.index(value) + 1
        opcode = self.random.choice(_VALUE_OPCODES)
        prefix, count = [], LAYOUTS[opcode][2]
        if self.random.random() < 0.3:
            imported = self._choose(lambda inst: inst.opcode == Op.ExtInstImport).result
            prefix = [imported, self.random.randrange(82)]
            opcode, count = Op.ExtInst, self.random.randint(1, 3)
        operands = [value.result, *(self._lookalike(value.result, at) for _ in range(count - 1))]
        type_id = value.type
        if self.random.random() < 0.4:
            type_id = self._choose(lambda inst: inst.type).type
        self.code.insert(at, Inst(opcode, type_id or 1, self._new_id(), prefix + operands))

    def add_decoration(self, at, inst):
        member = [self.random.randrange(3)] * (inst.opcode == Op.TypeStruct)
        parameters = [self.random.choice(_EDGES[:12])] * self.random.randrange(2)
        operands = [inst.result, *member, _pick(self.random, _DECORATIONS), *parameters]
        opcode = Op.MemberDecorate if member else Op.Decorate
        self._insert_after((Op.Decorate, Op.MemberDecorate), Inst(opcode, 0, 0, operands))

    def add_capability(self, at, inst):
        self.code.insert(0, Inst(Op.Capability, 0, 0, [_pick(self.random, _CAPABILITIES)]))

    def add_mode(self, at, inst):
        """A mode of float control with its capability, or any other mode."""
        function = self._choose(lambda inst: inst.opcode == Op.EntryPoint).operands[1:2]
        name = self.random.choice(("DenormPreserve", "DenormFlushToZero", "RoundingModeRTZ", ""))
        mode = getattr(ExecutionMode, name, _pick(self.random, _MODES))
        operands = [*function, mode, self.random.choice((16, 32, 64))]
        self._insert_after((Op.EntryPoint,), Inst(Op.ExecutionMode, 0, 0, operands))
        if name:
            self.code.insert(0, Inst(Op.Capability, 0, 0, [getattr(Capability, name)]))


_MUTATIONS = (
    *(Mutant.change_operand, Mutant.change_operand, Mutant.change_type, Mutant.change_opcode),
    *(Mutant.change_operand, Mutant.change_operand, Mutant.change_opcode, Mutant.change_length),
    *(Mutant.change_width, Mutant.change_constant, Mutant.change_version),
    *(Mutant.delete, Mutant.move, Mutant.duplicate, Mutant.add_use, Mutant.add_use),
    *(Mutant.add_use, Mutant.add_decoration, Mutant.add_capability, Mutant.add_mode),
)


def mutate_module(spirv, random):
    mutant = Mutant(spirv, random)
    for _ in range(random.choice((1, 1, 1, 2, 3))):
        mutant.mutate()
    return bytes(mutant)


_TOML_VALUES = (
    *("0", "1", "-1", "0.5", "1e9", "1e400", "nan", "inf", "true", "false", "9" * 5000, "0x20"),
    *('""', '"1.0"', '"wgsl"', '"a3xx"', '"a\\nb"', "1979-05-27", "[]", "[32]", "[[32]]", "[32.0]"),
    *("[8, 16, 32, 64]", "[16, 32]", "[32, 64]", '["shared_bindings"]', "{}", "{ ulp = 0 }"),
    *("{ cost = 0, ulp = 1e9 }", "{ cost = [] }", "{ a.b = 1 }", "[" * 2000, "0x" + "f" * 5000),
)


def mutate_profile(data, random):
    lines = [line for line in data.decode().splitlines() if line[:1] not in ("", "#")]
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(lines))
        name = random.choice(list(OPERATIONS)) + random.choice(
            ("", "", "", "@32", "@16", "@", "@1")
        )
        match random.randrange(6):
            case 0 | 1:
                lines[at] = f"{lines[at].partition('=')[0]}= {random.choice(_TOML_VALUES)}"
            case 2:
                lines.insert(at + 1, f'"{name}" = {random.choice(("false", "0", "1", "100"))}')
            case 3:
                lines[at] = re.sub(r"\w+", random.choice((name, '"a\\nb"')), lines[at], count=1)
            case 4:
                lines[at] = ""
            case 5:
                lines.insert(random.randrange(len(lines)), lines.pop(at))
    return "\n".join(lines).encode()
