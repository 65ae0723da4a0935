"""Terms compiled to vector code by LLVM: for sweeps over every input, and for large arrays."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from lowtide.ops.expr import Bool, Value, walk
from lowtide.ops.ieee import FORMATS
from lowtide.ops.loop import LOOP, Loop, LoopPart
from lowtide.prove.emulate import for_processor
from lowtide.prove.terms import TRANSCENDENTALS, Model, name_of, rewrite, unknowns

LANES = 16
Array = NDArray[Any]
_COMPARISONS = {"eq": "icmp eq", "ult": "icmp ult", "slt": "icmp slt"}
_FLOAT_INSTRUCTIONS = {"fadd": "fadd", "fmul": "fmul", "fdiv": "fdiv", "fremainder": "frem"}
_FLOAT_INTRINSICS = {
    "ffma": "fma",
    "fsqrt": "sqrt",
    "fintegral_rtne": "roundeven",
    "fintegral_rtz": "trunc",
    "fintegral_ru": "ceil",
    "fintegral_rd": "floor",
}


def _ints(width: int) -> str:
    return f"<{LANES} x i{width}>"


def _floats(width: int) -> str:
    return f"<{LANES} x {'float' if width == 32 else 'double'}>"


def _splat(number: int, width: int) -> str:
    return f"<{', '.join([f'i{width} {number}'] * LANES)}>"


def dtype_of(term: Value) -> np.dtype[Any]:
    """Arrays hold bit patterns, as unsigned integers. A Boolean takes a byte."""
    return np.min_scalar_type(term.type.mask)


class _Body:
    """LLVM text that computes terms on one vector of inputs. Floats are held as integers."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self.names: dict[Value, str] = {}
        self.block = "next"

    def emit(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def resize(self, name: str, old: int, new: int, extend: str = "zext") -> str:
        if old == new:
            return name
        return self.emit(f"{extend if new > old else 'trunc'} {_ints(old)} {name} to {_ints(new)}")

    def call(self, function: str, type: str, args: Sequence[str], flag: str = "") -> str:
        self.declarations.add(
            f"declare {type} @llvm.{function}({', '.join([type] * len(args))}{flag and ', i1'})"
        )
        operands = ", ".join(f"{type} {arg}" for arg in args)
        return self.emit(f"call {type} @llvm.{function}({operands}{flag and ', i1 ' + flag})")

    def select(self, condition: str, width: int, yes: str, no: str) -> str:
        return self.emit(
            f"select {_ints(1)} {condition}, {_ints(width)} {yes}, {_ints(width)} {no}"
        )

    def any_lane(self, mask: str) -> str:
        return self.emit(
            f"icmp ne i{LANES} {self.emit(f'bitcast {_ints(1)} {mask} to i{LANES}')}, 0"
        )

    def compute(self, roots: Sequence[Value]) -> None:
        steps = walk(roots)
        loops = [Loop(step) for step in steps if step.op is LOOP]
        inside = {value for loop in loops for value in (*loop.states, *loop.body)}
        for step in steps:
            if step.op is LOOP:
                self._loop(step)
            elif step not in self.names and step not in inside:
                self.names[step] = self._step(step)

    def _loop(self, node: Value) -> None:
        """Iterate until every lane has ended. A lane that has ended repeats its last iteration."""
        loop, label = Loop(node), f"loop{len(self.lines)}"
        self.lines += [f"br label %{label}", f"{label}:"]
        for n, state in enumerate(loop.states):
            assert isinstance(state.op, LoopPart)
            first = f"[{self.names[state.args[state.op.index]]}, %{self.block}]"
            self.names[state] = self.emit(f"phi {_ints(32)} {first}, [%{label}.{n}, %{label}]")
        for step in loop.body:
            self.names[step] = self._step(step)
        again = self.names[loop.again]
        for n, pair in enumerate(zip(loop.following, loop.states, strict=True)):
            arms = ", ".join(f"{_ints(32)} {self.names[value]}" for value in pair)
            self.lines.append(f"%{label}.{n} = select {_ints(1)} {again}, {arms}")
        self.block = f"{label}.end"
        branch = f"br i1 {self.any_lane(again)}, label %{label}, label %{self.block}"
        self.lines += [branch, f"{self.block}:"]

    def _step(self, term: Value) -> str:
        if term.constant is not None:
            return _splat(term.constant, term.width)
        if isinstance(term.op, LoopPart):
            return self.names[Loop(term.args[0]).following[term.op.index]]
        args = [self.names[arg] for arg in term.args]
        name, width, old = name_of(term), term.width, term.args[0].width
        return self._integer(name, width, old, args) or self._float(name, width, old, args)

    def _integer(self, name: str, width: int, old: int, args: list[str]) -> str | None:
        type, a, b = _ints(old), args[0], args[-1]
        if name in ("add", "sub", "mul", "and", "or", "xor") or name in _COMPARISONS:
            return self.emit(f"{_COMPARISONS.get(name, name)} {type} {a}, {b}")
        if name in ("udiv", "urem"):
            zero = self.emit(f"icmp eq {type} {b}, zeroinitializer")
            result = self.emit(f"{name} {type} {a}, {self.select(zero, old, _splat(1, old), b)}")
            return self.select(zero, width, _splat(-1, width) if name == "udiv" else a, result)
        if name in ("shl", "lshr", "ashr"):
            within = self.emit(f"icmp ult {type} {b}, {_splat(width, width)}")
            fill = "zeroinitializer"
            if name == "ashr":
                fill = self.emit(f"ashr {type} {a}, {_splat(width - 1, width)}")
            return self.select(within, width, self.emit(f"{name} {type} {a}, {b}"), fill)
        if name == "msb":
            zeros = self.call(f"ctlz.v{LANES}i{width}", type, args, "false")
            return self.emit(f"sub {type} {_splat(width - 1, width)}, {zeros}")
        if name in ("popcount", "reverse"):
            function = "ctpop" if name == "popcount" else "bitreverse"
            return self.call(f"{function}.v{LANES}i{width}", type, args)
        if name in ("zext", "sext", "to_bits", "from_bits"):
            return self.resize(a, old, width, name)
        return self.select(a, width, args[1], b) if name == "ite" else None

    def _float(self, name: str, width: int, old: int, args: list[str]) -> str:
        source, type = _floats(old), _floats(width)
        if name.startswith("from_"):
            return self._bits(self.emit(f"{name[5]}itofp {_ints(old)} {args[0]} to {type}"), width)
        args = [self.emit(f"bitcast {_ints(old)} {arg} to {source}") for arg in args]
        if name in ("flt", "feq"):
            return self.emit(f"fcmp o{name[1:]} {source} {', '.join(args)}")
        if name.startswith("to_"):
            whole = self.emit(f"fpto{name[3]}i {source} {args[0]} to {_ints(width)}")
            return self.emit(f"freeze {_ints(width)} {whole}")
        if name in _FLOAT_INSTRUCTIONS:
            result = self.emit(f"{_FLOAT_INSTRUCTIONS[name]} {type} {', '.join(args)}")
        elif name in TRANSCENDENTALS:
            double = self._converted(args[0], old, 64)
            result = self.call(f"{name[1:]}.v{LANES}f64", _floats(64), [double])
            result = self._converted(result, 64, width)
        elif name == "fconvert_rtne":
            result = self._converted(args[0], old, width)
        else:
            result = self.call(f"{_FLOAT_INTRINSICS[name]}.v{LANES}f{width}", type, args)
        nan = self.emit(f"fcmp uno {type} {result}, {result}")
        return self.select(nan, width, _splat(FORMATS[width].nan, width), self._bits(result, width))

    def _converted(self, name: str, old: int, new: int) -> str:
        cast = "fpext" if new > old else "fptrunc"
        return name if old == new else self.emit(f"{cast} {_floats(old)} {name} to {_floats(new)}")

    def _bits(self, name: str, width: int) -> str:
        return self.emit(f"bitcast {_floats(width)} {name} to {_ints(width)}")

    def element(self, array: int, term: Value) -> tuple[str, int]:
        """The address of this vector in an array, and the width of its elements."""
        width = dtype_of(term).itemsize * 8
        base = self.emit(
            f"load ptr, ptr {self.emit(f'getelementptr ptr, ptr %arrays, i64 {array}')}"
        )
        return self.emit(f"getelementptr i{width}, ptr {base}, i64 %index"), width

    def function(self, stop: str = "false") -> Any:
        """`f(arrays, start, end)`, which gives the index where it stopped, or `end`."""
        text = "\n".join(
            [
                *self.declarations,
                "define i64 @run(ptr noalias %arrays, i64 %start, i64 %end) #0 {",
                "entry: br label %next",
                "next: %index = phi i64 [%start, %entry], [%following, %advance]",
                *self.lines,
                f"br i1 {stop}, label %stopped, label %advance",
                f"advance: %following = add i64 %index, {LANES}",
                "%more = icmp ult i64 %following, %end",
                "br i1 %more, label %next, label %ended",
                "stopped: ret i64 %index",
                "ended: ret i64 %end }",
                'attributes #0 = { "min-legal-vector-width"="512" }',
            ]
        )
        module = llvm.parse_assembly(text)
        module.verify()
        machine = _target().create_target_machine(
            llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=2, jit=True
        )
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, *[ctypes.c_uint64] * 2)
        function: Any = signature(engine.get_function_address("run"))
        function.engine = engine  # It owns the code.
        return function


@functools.cache
def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())


class Kernel:
    """Computes terms for arrays that hold the bits of their unknowns."""

    def __init__(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        self.inputs, self.outputs = list(inputs), rewrite(outputs, for_processor)
        body = _Body()
        for array, term in enumerate(self.inputs):
            address, width = body.element(array, term)
            loaded = body.emit(f"load {_ints(width)}, ptr {address}, align 1")
            body.names[term] = body.resize(loaded, width, term.width)
        body.compute(self.outputs)
        for array, term in enumerate(self.outputs, len(self.inputs)):
            address, width = body.element(array, term)
            stored = body.resize(body.names[term], term.width, width)
            body.lines.append(f"store {_ints(width)} {stored}, ptr {address}, align 1")
        self._run = body.function()

    def __call__(self, *arrays: Array) -> list[Array]:
        (count,) = {len(array) for array in arrays}
        size = -(-max(count, 1) // LANES) * LANES
        buffers = [
            np.ascontiguousarray(array if count == size else np.resize(array, size), dtype_of(term))
            for term, array in zip(self.inputs, arrays, strict=True)
        ]
        results = [np.empty(size, dtype_of(term)) for term in self.outputs]
        addresses = np.array([array.ctypes.data for array in buffers + results], np.uintp)
        self._run(addresses.ctypes.data, 0, size)
        return [result[:count] for result in results]


def sweep(claim: Bool) -> Model | None:
    """Try every value of a claim's unknowns. Give one for which it is false, or None."""
    (claim,) = rewrite([claim], for_processor)
    body, offsets, bits = _Body(), {}, 0
    lane = body.emit(f"insertelement {_ints(64)} poison, i64 %index, i32 0")
    base = body.emit(
        f"shufflevector {_ints(64)} {lane}, {_ints(64)} poison, {_ints(32)} zeroinitializer"
    )
    index = body.emit(f"or {_ints(64)} {base}, <{', '.join(f'i64 {n}' for n in range(LANES))}>")
    for unknown in unknowns([claim]):
        offsets[unknown], bits = bits, bits + unknown.width
        shifted = body.emit(f"lshr {_ints(64)} {index}, {_splat(offsets[unknown], 64)}")
        body.names[unknown] = body.resize(shifted, 64, unknown.width)
    body.compute([claim])
    failing = body.emit(f"xor {_ints(1)} {body.names[claim]}, {_splat(1, 1)}")
    run, end = body.function(body.any_lane(failing)), max(1 << bits, LANES)
    if (stopped := run(None, 0, end)) == end:
        return None
    indices = np.arange(stopped, stopped + LANES, dtype=np.uint64)
    columns = [indices >> np.uint64(n) & np.uint64(x.type.mask) for x, n in offsets.items()]
    wrong = int(np.argmin(Kernel(list(offsets), [claim])(*columns)[0])) if offsets else 0
    return {unknown: int(column[wrong]) for unknown, column in zip(offsets, columns, strict=True)}
