"""Bytes to a module, refusing whatever is not SPIR-V's shape.

The reader checks structure: word counts, ids, sections and blocks. It does not check types.
"""

from __future__ import annotations

import functools
import sys
from array import array
from collections.abc import Iterator

from lowtide.errors import LimitError, MalformedError, UnsupportedError
from lowtide.ir.grammar import LAYOUTS, Capability, Op
from lowtide.ir.module import VERSION_1_6, Block, Function, Inst, Module, leading_id_count
from lowtide.ir.types import TYPE_OPCODES
from lowtide.limits import MAX_ID_BOUND, MAX_MODULE_BYTES

MAGIC = 0x07230203
HEADER_WORDS = 5

_SECTIONS = (
    (Op.Capability,),
    (Op.Extension,),
    (Op.ExtInstImport,),
    (Op.MemoryModel, Op.SamplerImageAddressingModeNV),
    (Op.EntryPoint,),
    (Op.ExecutionMode, Op.ExecutionModeId),
    (Op.String, Op.SourceExtension, Op.Source, Op.SourceContinued),
    (Op.Name, Op.MemberName),
    (Op.ModuleProcessed,),
    (
        *(Op.Decorate, Op.DecorateId, Op.DecorateString),
        *(Op.MemberDecorate, Op.MemberDecorateString, Op.MemberDecorateIdEXT),
        *(Op.DecorationGroup, Op.GroupDecorate, Op.GroupMemberDecorate),
    ),
)
_SECTION_OF = {opcode: index for index, opcodes in enumerate(_SECTIONS) for opcode in opcodes}
_TERMINATORS = {
    *(Op.Branch, Op.BranchConditional, Op.Switch, Op.Return, Op.ReturnValue, Op.Unreachable),
    *(Op.Kill, Op.TerminateInvocation, Op.IgnoreIntersectionKHR, Op.TerminateRayKHR),
    *(Op.EmitMeshTasksEXT, Op.AbortKHR),
}
_NOT_GLOBAL = {Op.Function, Op.Label, *_TERMINATORS, *_SECTION_OF}
_LINES = (Op.Line, Op.NoLine)


def read_module(data: bytes) -> Module:
    words = _words(data)
    version, generator, bound = words[1:4]
    if version & 0xFFFF00FF != 0x10000 or version > VERSION_1_6:
        shown = f"{version >> 16}.{version >> 8 & 0xFF} ({version:#010x})"
        raise UnsupportedError("header", f"the version is {shown}; lowtide reads SPIR-V 1.0 to 1.6")
    if not 0 < bound <= MAX_ID_BOUND:
        cause = f"the id bound is {bound}, and SPIR-V allows from 1 to {MAX_ID_BOUND}"
        raise LimitError("header", cause)
    module = Module(version, generator, bound)
    instructions, used = _decode(words, module)
    stream = iter(instructions)
    if first_function := _read_sections(module, stream):
        _read_functions(module, first_function, stream)
    _check_references(module, instructions, used)
    return module


def _words(data: bytes) -> list[int]:
    if len(data) > MAX_MODULE_BYTES:
        raise LimitError("header", f"a module may have at most {MAX_MODULE_BYTES} bytes")
    if not data:
        raise MalformedError("header", "the input is empty")
    orders = [order for order in ("little", "big") if data[:4] == MAGIC.to_bytes(4, order)]
    if not orders:
        raise MalformedError("header", "this is not SPIR-V: it does not begin with 0x07230203")
    if len(data) % 4 or len(data) < 4 * HEADER_WORDS:
        cause = "the module is truncated: it is not a header and whole 32-bit words"
        raise MalformedError(f"byte {len(data)}", cause)
    words = array("I", data)
    if orders[0] != sys.byteorder:
        words.byteswap()
    return words.tolist()


@functools.lru_cache(maxsize=4096)
def _head(word: int) -> tuple[int, int, int, bool, int | None]:
    """What a first word says: the opcode, the length, the words before the operands, whether that
    length is possible, and how many operands are ids."""
    opcode, count = word & 0xFFFF, word >> 16
    if opcode not in LAYOUTS:
        return opcode, count, 0, count > 0, None
    has_type, has_result, fewest, _, _ = LAYOUTS[opcode]
    prefix = 1 + has_type + has_result
    # The module keeps no operands for these two.
    fits = count == prefix if opcode in (Op.Label, Op.FunctionEnd) else count >= prefix + fewest
    return opcode, count, prefix, fits, leading_id_count(opcode, count - prefix)


def _decode(words: list[int], module: Module) -> tuple[list[Inst], list[int]]:
    """The instructions, and the ids among their operands."""
    instructions: list[Inst] = []
    used: list[int] = []
    defs, bound, at, total = module.defs, module.bound, HEADER_WORDS, len(words)
    new = object.__new__  # This is the hottest loop, and a call of `__init__` is a third of it.
    while at < total:
        opcode, count, prefix, is_whole, ids = _head(words[at])
        end = at + count
        if not is_whole or end > total:
            cause = "the module is truncated" if end > total else "its length is wrong"
            place = f"byte {4 * at}, {Inst(opcode, 0, 0, [])}"
            raise MalformedError(place, f"{cause}: its word count is {count}")
        if prefix:
            inst = new(Inst)
            inst.opcode = opcode
            inst.operands = operands = words[at + prefix : end]
            if prefix == 1:
                inst.type = inst.result = 0
            else:
                inst.type = type = words[at + 1] if prefix == 3 else 0
                inst.result = result = words[at + prefix - 1]
                if not 0 < result < bound or result in defs or (prefix == 3 and type not in defs):
                    _check_definition(inst, at, module)
                defs[result] = inst
            used += (
                inst.ids() if ids is None else operands if ids == count - prefix else operands[:ids]
            )
        else:
            inst = _unknown(opcode, words[at + 1 : end], module)
        instructions.append(inst)
        at = end
    return instructions, used


def _check_definition(inst: Inst, at: int, module: Module) -> None:
    place, earlier = f"byte {4 * at}, {inst}", module.defs.get(inst.result)
    if LAYOUTS[inst.opcode][0] and inst.type not in module.defs:
        raise MalformedError(place, "its type is not declared")
    if not 0 < inst.result < module.bound:
        raise MalformedError(place, f"its id is outside the bound {module.bound}")
    if earlier and earlier.opcode in LAYOUTS:
        raise MalformedError(place, "its id is defined twice")


def _unknown(opcode: int, words: list[int], module: Module) -> Inst:
    """Guess the type and result of an instruction newer than the grammar.

    A wrong guess leaves its words as they are, and gives way to the id's real definition.
    """

    def is_new(position: int) -> bool:
        return any(0 < w < module.bound and w not in module.defs for w in words[position:][:1])

    first = module.defs.get(words[0]) if words else None
    if first and not first.type and first.opcode in TYPE_OPCODES | {first.opcode} - LAYOUTS.keys():
        inst = Inst(opcode, words[0], words[1], words[2:]) if is_new(1) else None
    else:
        inst = Inst(opcode, 0, words[0], words[1:]) if is_new(0) else None
    if inst is None:
        return Inst(opcode, 0, 0, words)
    module.defs[inst.result] = inst
    return inst


def _read_sections(module: Module, stream: Iterator[Inst]) -> Inst | None:
    """Fill the sections. Returns the first OpFunction."""
    sections, current = module.sections(), 0
    for inst in stream:
        if _SECTION_OF.get(inst.opcode) == current or (
            current == len(_SECTIONS) and inst.opcode not in _NOT_GLOBAL
        ):
            sections[current].append(inst)
            continue
        if inst.opcode == Op.Function:
            return inst
        index = _SECTION_OF.get(inst.opcode, len(_SECTIONS) if inst.opcode in LAYOUTS else current)
        if index < current or inst.opcode in _TERMINATORS or inst.opcode == Op.Label:
            raise MalformedError(f"{inst}", "it is not in its section of the module")
        if inst.opcode not in LAYOUTS and inst.result and current == len(_SECTIONS) - 1:
            index += 1  # An unknown declaration, rather than an unknown decoration.
        current = index
        is_decoration = index == len(_SECTIONS) - 1 and len(inst.operands) > 1
        if inst.opcode in LAYOUTS or index == len(_SECTIONS) or is_decoration:
            sections[index].append(inst)
        else:
            module.unknown.setdefault(index, []).append(inst)
    return None


def _read_functions(module: Module, first: Inst, stream: Iterator[Inst]) -> None:
    function = Function([first])
    current, inside = function.header, True
    for inst in stream:
        opcode = inst.opcode
        if opcode not in _STRUCTURAL:
            current.append(inst)
        elif opcode == Op.Label and inside:
            current = []
            function.blocks.append(Block(inst.result, current))
        elif opcode == Op.FunctionEnd and inside:
            module.functions.append(function)
            _check_blocks(module, function)
            current, inside = function.trailer, False
        elif opcode == Op.Function and not inside:
            function = Function([inst])
            current, inside = function.header, True
        else:
            raise MalformedError(module.place(inst, function), "it is out of place")
    if inside:
        place = f"function {module.name_of(function.id)}"
        raise MalformedError(place, "the module is truncated: the function has no end")


_STRUCTURAL = {Op.Label, Op.Function, Op.FunctionEnd, *_SECTION_OF, *TYPE_OPCODES}


def _check_blocks(module: Module, function: Function) -> None:
    for block, following in zip(function.blocks, [*function.blocks[1:], None], strict=False):
        body = block.instructions
        if body and body[-1].opcode in _TERMINATORS:
            continue
        # Some compilers put a line between a terminator and the next label.
        while body and body[-1].opcode in _LINES:
            line = body.pop()
            (following.instructions if following else function.trailer).insert(0, line)
        if not body or (body[-1].opcode not in _TERMINATORS and body[-1].opcode in LAYOUTS):
            place = f"function {module.name_of(function.id)}, block %{block.label}"
            raise MalformedError(place, "the block does not end in a branch or a return")


def _check_references(module: Module, instructions: list[Inst], used: list[int]) -> None:
    if not module.memory_model:
        raise MalformedError("header", "the module is truncated: it has no OpMemoryModel")
    if not module.entry_points and Capability.Linkage not in module.declared_capabilities():
        raise MalformedError("header", "the module is truncated: it has no entry point")
    if not (undefined := set(used).difference(module.defs)):
        return
    # An unknown instruction may define an id, or have a literal that looks like one.
    opaque = {id for id, name in module.instruction_sets().items() if "DebugInfo" in name}
    for inst in instructions:
        if inst.opcode not in LAYOUTS or (inst.opcode == Op.ExtInst and inst.operands[0] in opaque):
            undefined.difference_update(inst.operands)
    if undefined:
        user = next(inst for inst in instructions if not undefined.isdisjoint(inst.ids()))
        cause = f"it uses %{min(undefined.intersection(user.ids()))}, which is never defined"
        raise MalformedError(f"{user}", f"{cause}; the module is corrupt or truncated")
