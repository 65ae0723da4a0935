"""Terms as SMT-LIB bit vectors and floats. One text serves both Z3 and Bitwuzla.

Every float is held as its bit pattern, so a NaN's bits can be spoken of.
"""

from __future__ import annotations

from collections.abc import Sequence

from lowtide.ops.expr import Bool, Value, walk
from lowtide.ops.ieee import FORMATS
from lowtide.prove.emulate import without_scaling
from lowtide.prove.solvers import UnsupportedTermError, solve_bits
from lowtide.prove.terms import TRANSCENDENTALS, Model, name_of, rewrite

_MODES = {"rtne": "RNE", "rtz": "RTZ", "ru": "RTP", "rd": "RTN"}
_LOGICAL = {"and": "and", "or": "or", "xor": "xor", "eq": "=", "ite": "ite"}
_VECTOR = "add sub mul udiv urem and or xor shl lshr ashr ult slt".split()  # noqa: SIM905
_ROUNDED = {
    "fadd": "fp.add",
    "fmul": "fp.mul",
    "ffma": "fp.fma",
    "fdiv": "fp.div",
    "fsqrt": "fp.sqrt",
}


def _sort(term: Value) -> str:
    return "Bool" if isinstance(term, Bool) else f"(_ BitVec {term.width})"


def _number(bits: int, width: int) -> str:
    return f"(_ bv{bits % (1 << width)} {width})"


def _sizes(width: int) -> str:
    digits = FORMATS[width].fraction_bits + 1
    return f"{width - digits} {digits}"


class _Script:
    def __init__(self, facts: Sequence[Value]) -> None:
        self.lines: list[str] = []
        self.unknowns: dict[str, Value] = {}
        self._bits: dict[Value, str] = {}
        self._floats: dict[Value, str] = {}
        for number, term in enumerate(walk(facts)):
            self._bits[term] = self._define(term, f"t{number}")
        self.lines += [f"(assert {self._bits[fact]})" for fact in facts]

    def _define(self, term: Value, symbol: str) -> str:
        if term.constant is not None:
            is_bool = isinstance(term, Bool)
            return (
                str(bool(term.constant)).lower() if is_bool else _number(term.constant, term.width)
            )
        if term.op is None:
            self.unknowns[symbol] = term
            self.lines.append(f"(declare-const {symbol} {_sort(term)})")
        elif text := self._vector(term):
            self.lines.append(f"(define-fun {symbol} () {_sort(term)} {text})")
        else:
            sizes, nan = _sizes(term.width), _number(FORMATS[term.width].nan, term.width)
            self._floats[term] = real = f"f{symbol}"
            self.lines += [
                f"(define-fun {real} () (_ FloatingPoint {sizes}) {self._arithmetic(term)})",
                f"(declare-const {symbol} {_sort(term)})",
                f"(assert (= ((_ to_fp {sizes}) {symbol}) {real}))",
                f"(assert (=> (fp.isNaN {real}) (= {symbol} {nan})))",
            ]
        return symbol

    def _float(self, term: Value) -> str:
        return self._floats.get(term) or f"((_ to_fp {_sizes(term.width)}) {self._bits[term]})"

    def _vector(self, term: Value) -> str | None:
        """The text of a term that is not float arithmetic."""
        name, width, old = name_of(term), term.width, term.args[0].width
        args = [self._bits[arg] for arg in term.args]
        if name.startswith("loop"):
            raise UnsupportedTermError("a loop needs a strategy that cuts it")
        if name in ("eq", "ite") or (name in _LOGICAL and isinstance(term, Bool)):
            return f"({_LOGICAL[name]} {' '.join(args)})"
        if name in _VECTOR:
            return f"(bv{name} {' '.join(args)})"
        if name in ("to_bits", "from_bits"):
            return args[0]
        if name in ("zext", "sext"):
            if isinstance(term.args[0], Bool):
                args[0] = f"(ite {args[0]} #b1 #b0)"
            if width <= old:
                return f"((_ extract {width - 1} 0) {args[0]})"
            return f"((_ {'zero' if name == 'zext' else 'sign'}_extend {width - old}) {args[0]})"
        if name in ("msb", "popcount", "reverse"):
            return _by_bit(name, [f"((_ extract {n} {n}) {args[0]})" for n in range(width)])
        if name in ("flt", "feq"):
            return f"(fp.{name[1:]} {' '.join(map(self._float, term.args))})"
        if name in ("to_unsigned", "to_signed"):
            return f"((_ fp.to_{name[3]}bv {width}) RTZ {self._float(term.args[0])})"
        if name in TRANSCENDENTALS:
            declaration = f"(declare-fun {name}{width} ({_sort(term)}) {_sort(term)})"
            if declaration not in self.lines:
                self.lines.append(declaration)
            return f"({name}{width} {args[0]})"
        return None

    def _arithmetic(self, term: Value) -> str:
        name, first = name_of(term), term.args[0]
        family, _, suffix = name.rpartition("_")
        if family in ("from_unsigned", "from_signed"):
            convert = "to_fp" if family == "from_signed" else "to_fp_unsigned"
            return f"((_ {convert} {_sizes(term.width)}) {_MODES[suffix]} {self._bits[first]})"
        if family == "directed":
            operands = " ".join(map(self._float, term.args[1:]))
            return f"({_ROUNDED[suffix]} (ite {self._bits[first]} RTP RTN) {operands})"
        args = [self._float(arg) for arg in term.args]
        if family == "fconvert":
            return f"((_ to_fp {_sizes(term.width)}) {_MODES[suffix]} {args[0]})"
        if family == "fintegral":
            return f"(fp.roundToIntegral {_MODES[suffix]} {args[0]})"
        if name == "fremainder":
            # `fp.rem` rounds the quotient to nearest. Where that was up, give a divisor back.
            a, b = (f"(fp.abs {arg})" for arg in args)
            size = f"(let ((r (fp.rem {a} {b}))) (ite (fp.isNegative r) (fp.add RNE r {b}) r))"
            return f"(let ((s {size})) (ite (fp.isNegative {args[0]}) (fp.neg s) s))"
        return f"({_ROUNDED[name]} RNE {' '.join(args)})"


def _by_bit(name: str, bits: list[str]) -> str:
    width = len(bits)
    if name == "reverse":
        return f"(concat {' '.join(bits)})"
    if name == "msb":
        text = _number(-1, width)
        for position, bit in enumerate(bits):
            text = f"(ite (= {bit} #b1) {_number(position, width)} {text})"
        return text
    # A balanced tree of the narrowest adders is what a solver compares most easily.
    sums, size = bits, 1
    while len(sums) > 1:
        wider = [f"((_ zero_extend 1) {text})" for text in sums]
        pairs = [wider[n : n + 2] for n in range(0, len(wider), 2)]
        sums, size = [f"(bvadd {' '.join(p)})" if p[1:] else p[0] for p in pairs], size + 1
    return f"((_ zero_extend {width - size}) {sums[0]})"


def satisfy(facts: Sequence[Value], solver: str, seconds: float) -> Model | None:
    """Values for which all facts hold, or None if there are none."""
    script = _Script(rewrite(facts, without_scaling))
    found = solve_bits("\n".join(script.lines), script.unknowns, solver, seconds)
    return None if found is None else {script.unknowns[name]: n for name, n in found.items()}
