"""Modules, functions, blocks and instructions.

The IR is SPIR-V itself, decoded. These hold from reading to writing:

- Ids are never renumbered, and a value that is replaced keeps its id. So an instruction that
  lowtide does not know passes through with its words unchanged.
- `defs` holds every result of the input, and every global added since. Instructions added to a
  function are not in it, and lowering replaces instructions rather than changing them, so `defs`
  still gives a value's original type afterwards.
- Globals may be added in any order. `passes.declare` puts them in the order that SPIR-V needs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from lowtide.errors import LimitError
from lowtide.ir.grammar import LAYOUTS, Op
from lowtide.limits import MAX_ID_BOUND, MAX_INSTRUCTION_WORDS

VERSION_1_3, VERSION_1_4, VERSION_1_5, VERSION_1_6 = 0x10300, 0x10400, 0x10500, 0x10600


class Inst:
    """One instruction. `type` and `result` are 0 where it has none."""

    __slots__ = ("opcode", "operands", "result", "type")

    def __init__(self, opcode: int, type: int, result: int, operands: list[int]) -> None:
        self.opcode = opcode
        self.type = type
        self.result = result
        self.operands = operands

    def __repr__(self) -> str:
        name = name_in(Op, self.opcode)
        name = f"opcode {name}" if name.isdigit() else f"Op{name}"
        return f"%{self.result} ({name})" if self.result else name

    def ids(self) -> Sequence[int]:
        """The operands that are ids. Any word of an unknown instruction may be one."""
        count, reach = _LEADING_IDS.get(self.opcode, _NO_SHORTCUT)
        if len(self.operands) <= reach:
            return self.operands[:count]
        return [self.operands[at] for at in id_positions(self.opcode, self.operands)]


def name_in(enumeration: type, value: int) -> str:
    """The grammar's name for a number, or the number."""
    return next((name for name, v in vars(enumeration).items() if v == value), str(value))


def _leading_ids(pattern: str, tail: str) -> tuple[int, int]:
    """The ids that come first, and how many operands there can be before another id."""
    kinds = pattern + tail
    rest = kinds.lstrip("i")
    if not rest:
        return MAX_INSTRUCTION_WORDS, MAX_INSTRUCTION_WORDS
    count = len(kinds) - len(rest)
    return count, count + 1 if "i" in rest or "m" in rest else MAX_INSTRUCTION_WORDS


_SHORTCUTS = {kinds: _leading_ids(*kinds) for kinds in {layout[3:] for layout in LAYOUTS.values()}}
_LEADING_IDS = {opcode: _SHORTCUTS[layout[3:]] for opcode, layout in LAYOUTS.items()}
_NO_SHORTCUT = _LEADING_IDS[Op.SpecConstantOp] = 0, 0
# Of a memory-access mask's parameters, the alignment (bit 1) is a literal and these are ids.
_MEMORY_ID_BITS = 0x30018


def ids_in(instructions: Iterable[Inst]) -> set[int]:
    return {id for inst in instructions for id in inst.ids()}


def leading_id_count(opcode: int, size: int) -> int | None:
    """How many of `size` operands are ids, if they all come before the first literal."""
    count, reach = _LEADING_IDS.get(opcode, _NO_SHORTCUT)
    return min(count, size) if size <= reach else None


def id_positions(opcode: int, operands: Sequence[int]) -> Iterator[int]:
    if opcode == Op.SpecConstantOp:
        inner = operands[0] if operands[0] != opcode else Op.Nop
        yield from (at + 1 for at in id_positions(inner, operands[1:]))
        return
    pattern, tail = LAYOUTS[opcode][3:] if opcode in LAYOUTS else ("", "i")
    if opcode == Op.Switch:
        # The width of its literals depends on the selector's type: `switch_targets` knows it.
        tail = "l"
    at = step = 0
    while at < len(operands):
        kind = pattern[step] if step < len(pattern) else tail[(step - len(pattern)) % len(tail)]
        step += 1
        if kind == "i":
            yield at
        elif kind == "s":
            at += string_length(operands, at) - 1
        elif kind == "m":
            first = at + 1 + (operands[at] >> 1 & 1)
            at = first + (operands[at] & _MEMORY_ID_BITS).bit_count() - 1
            yield from range(first, min(at + 1, len(operands)))
        at += 1


def memory_access_length(operands: Sequence[int]) -> int:
    """The words in the memory-access mask that begins these operands, with its parameters."""
    return 1 + (operands[0] & (_MEMORY_ID_BITS | 2)).bit_count() if operands else 0


def string_length(words: Sequence[int], start: int) -> int:
    """The words in the string at `start`. Its last word is the first with a zero byte."""
    end = start
    while end < len(words) and 0 not in words[end].to_bytes(4, "little"):
        end += 1
    return end + 1 - start


def decode_string(words: Sequence[int], start: int = 0) -> str:
    used = words[start : start + string_length(words, start)]
    data = b"".join(word.to_bytes(4, "little") for word in used)
    return data.partition(b"\0")[0].decode(errors="replace")


def encode_string(text: str) -> list[int]:
    data = text.encode() + b"\0"
    return [int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4)]


class Block:
    __slots__ = ("instructions", "label")

    def __init__(self, label: int, instructions: list[Inst]) -> None:
        self.label = label
        self.instructions = instructions


class Function:
    def __init__(self, header: list[Inst]) -> None:
        self.header = header  # OpFunction, the parameters, and any lines among them.
        self.blocks: list[Block] = []
        self.trailer: list[Inst] = []  # What stands between OpFunctionEnd and the next function.

    @property
    def id(self) -> int:
        return self.header[0].result

    @property
    def parameters(self) -> list[Inst]:
        return [inst for inst in self.header if inst.opcode == Op.FunctionParameter]

    def instructions(self) -> Iterator[Inst]:
        for block in self.blocks:
            yield from block.instructions

    def callees(self) -> list[int]:
        """The function that each of its calls names."""
        return [inst.operands[0] for inst in self.instructions() if inst.opcode == Op.FunctionCall]


class Module:
    """The sections of a module, in the order of `sections`, and then its functions."""

    def __init__(self, version: int, generator: int, bound: int) -> None:
        self.version = version
        self.generator = generator
        self.bound = bound
        self.capabilities: list[Inst] = []
        self.extensions: list[Inst] = []
        self.imports: list[Inst] = []
        self.memory_model: list[Inst] = []
        self.entry_points: list[Inst] = []
        self.modes: list[Inst] = []
        self.sources: list[Inst] = []
        self.names: list[Inst] = []
        self.processes: list[Inst] = []
        self.annotations: list[Inst] = []
        self.globals: list[Inst] = []
        self.functions: list[Function] = []
        # Unknown instructions that follow a section, by its number. No pass could read them.
        self.unknown: dict[int, list[Inst]] = {}
        self.defs: dict[int, Inst] = {}
        self.changed = False
        self._decorations: dict[int, list[Inst]] | None = None
        self._names: dict[int, list[Inst]] | None = None

    def sections(self) -> list[list[Inst]]:
        return [
            self.capabilities,
            self.extensions,
            self.imports,
            self.memory_model,
            self.entry_points,
            self.modes,
            self.sources,
            self.names,
            self.processes,
            self.annotations,
            self.globals,
        ]

    def new_id(self) -> int:
        if self.bound >= MAX_ID_BOUND:
            raise LimitError("", f"the output would need more than SPIR-V's {MAX_ID_BOUND} ids")
        self.bound += 1
        return self.bound - 1

    def add_global(self, opcode: int, type: int, operands: list[int]) -> int:
        inst = Inst(opcode, type, self.new_id(), operands)
        self.globals.append(inst)
        self.defs[inst.result] = inst
        return inst.result

    def remove(self, section: list[Inst], unwanted: Callable[[Inst], object]) -> None:
        kept = [inst for inst in section if not unwanted(inst)]
        if len(kept) != len(section):
            section[:] = kept
            self.changed = True
            self._decorations = None

    def declared_capabilities(self) -> set[int]:
        return {inst.operands[0] for inst in self.capabilities}

    def require_extension(self, name: str) -> None:
        if all(decode_string(inst.operands) != name for inst in self.extensions):
            self.extensions.append(Inst(Op.Extension, 0, 0, encode_string(name)))

    def instruction_sets(self) -> dict[int, str]:
        return {inst.result: decode_string(inst.operands) for inst in self.imports}

    def import_set(self, name: str) -> int:
        for inst in self.imports:
            if decode_string(inst.operands) == name:
                return inst.result
        self.imports.append(Inst(Op.ExtInstImport, 0, self.new_id(), encode_string(name)))
        return self.imports[-1].result

    def decorations(self, target: int) -> list[Inst]:
        """The decorations of an id and of its members."""
        if self._decorations is None:
            self._decorations = {}
            for inst in self.annotations:
                if inst.operands:
                    self._decorations.setdefault(inst.operands[0], []).append(inst)
        return self._decorations.get(target, [])

    def decoration(self, target: int, kind: int) -> list[int] | None:
        """A decoration's parameters, or None if the id does not have it."""
        for inst in self.decorations(target):
            if inst.opcode == Op.Decorate and inst.operands[1] == kind:
                return inst.operands[2:]
        return None

    def annotate(self, opcode: int, operands: list[int]) -> None:
        inst = Inst(opcode, 0, 0, operands)
        self.annotations.append(inst)
        if self._decorations is not None:
            self._decorations.setdefault(operands[0], []).append(inst)

    def decorate(self, target: int, kind: int, *parameters: int) -> None:
        self.annotate(Op.Decorate, [target, kind, *parameters])

    def set_name(self, target: int, name: str) -> None:
        self.names.append(Inst(Op.Name, 0, 0, [target, *encode_string(name)]))

    def copy_names(self, source: int, target: int, members: bool = True) -> None:
        if self._names is None:
            self._names = {}
            for inst in self.names:
                self._names.setdefault(inst.operands[0], []).append(inst)
        for inst in self._names.get(source, ()):
            if members or inst.opcode == Op.Name:
                self.names.append(Inst(inst.opcode, 0, 0, [target, *inst.operands[1:]]))

    def name_of(self, target: int) -> str:
        """A name fit for a one-line message."""
        named = [(i.operands, 1) for i in self.names if i.opcode == Op.Name]
        named += [(inst.operands[1:], 1) for inst in self.entry_points]
        for operands, start in named:
            if operands[0] == target and (name := decode_string(operands, start)):
                return name if name.isprintable() else repr(name)
        return f"%{target}"

    def place(self, inst: Inst, function: Function | None = None) -> str:
        """Where an instruction is, for a refusal."""
        if function:
            return f"function {self.name_of(function.id)}, {inst}"
        name = self.name_of(inst.result)
        return f"{inst}" if name[0] == "%" else f"{name}, {inst}"

    def switch_targets(self, switch: Inst) -> list[tuple[int, int]]:
        """Each case's literal and label. The default is the second operand."""
        words = 2 if self.defs[self.defs[switch.operands[0]].type].operands[0] > 32 else 1
        cases = switch.operands[2:]
        return [
            (sum(cases[at + n] << 32 * n for n in range(words)), cases[at + words])
            for at in range(0, len(cases), words + 1)
        ]


def interface_start(entry_point: Inst) -> int:
    """Where an entry point's list of variables begins."""
    return 2 + string_length(entry_point.operands, 2)
