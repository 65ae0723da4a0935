"""Random statements that move data between places and do exact arithmetic on the way."""

import contextlib
import functools
from typing import NamedTuple

from devtools.layouts.shapes import BOOL, U32, Shape, vector

INVOCATIONS = 4
_ATOMICS = {"u": ("IAdd", "Xor", "UMin", "UMax"), "i": ("IAdd", "Exchange", "SMin", "SMax")}


class Place(NamedTuple):
    variable: str
    storage: str
    shape: Shape
    path: tuple = ()  # An index is a number, an id, or None for the invocation's own number.

    def part(self, index):
        shape = self.shape.parts[index if isinstance(index, int) else 0]
        return self._replace(shape=shape, path=(*self.path, index))


@functools.lru_cache(maxsize=4096)
def _holds(outer, wanted):
    is_equal = outer.plain() == wanted and not outer.is_runtime and not outer.block
    return is_equal or any(_holds(part, wanted) for part in set(outer.parts))


class Code:
    """`readable` and `writable` are the places that the invocation may use without a race."""

    def __init__(self, rng, writer, minor, scalars, stored_only, is_tame):
        self.rng, self.w, self.minor = rng, writer, minor
        self.scalars = scalars
        self.stored_only = stored_only  # Narrow types that may only be loaded, stored, converted.
        self.is_tame = is_tame  # No float is ever subnormal, infinite or a NaN.
        self.integers = [x for x in (*scalars, U32) if x.kind != "f" and x not in stored_only]
        self.readable, self.writable, self.runtime_arrays = [], [], []
        self.invocation_variable = writer.variable("Input", U32, "BuiltIn LocalInvocationIndex")

    def chance(self, probability):
        return self.rng.random() < probability

    def is_free(self, shape):
        return self.stored_only.isdisjoint(shape.numbers())

    @contextlib.contextmanager
    def also(self, places):
        before = self.readable, self.writable
        self.readable, self.writable = self.readable + places, self.writable + places
        yield
        self.readable, self.writable = before

    # Addresses.

    def invocation(self):
        return self.w.value("Load", U32, self.invocation_variable)

    def converted(self, value, source, target):
        if source == target:
            return value
        if source.scalar.width == target.scalar.width:
            return self.w.value("Bitcast", target, value)
        opcode = {"u": "UConvert", "i": "SConvert", "f": "FConvert"}[target.scalar.kind]
        return self.w.value(opcode, target, value)

    def as_any_integer(self, word):
        return self.converted(word, U32, self.rng.choice(self.integers))

    def below(self, count):
        """A word that differs between invocations."""
        shifted = self.w.value("IAdd", U32, self.invocation(), self.w.word(self.rng.randrange(5)))
        return self.w.value("UMod", U32, shifted, self.w.word(count))

    def step(self, place, choices):
        index = self.rng.choice(choices)
        if place.shape.kind == "struct":
            return place.part(index)
        if self.chance(0.5):
            return place.part(self.as_any_integer(self.below(place.shape.count)))
        return place.part(self.w.constant(self.rng.choice(self.integers), index))

    def address(self, place):
        if not place.path:
            return place.variable
        ids = [self.w.word(n) if isinstance(n, int) else n for n in place.path]
        ids = [id or self.as_any_integer(self.invocation()) for id in ids]
        base, cut = place.variable, self.rng.randrange(len(ids))
        if cut and self.chance(0.3):
            outer = self._outer_shape(place, cut)
            base = self.w.value(
                "AccessChain", self.w.pointer(place.storage, outer), base, *ids[:cut]
            )
            ids = ids[cut:]
        opcode = self.rng.choice(("AccessChain", "AccessChain", "InBoundsAccessChain"))
        return self.w.value(opcode, self.w.pointer(place.storage, place.shape), base, *ids)

    def _outer_shape(self, place, depth):
        shape = self.w.pointees[place.variable]
        for index in place.path[:depth]:
            shape = shape.parts[index if isinstance(index, int) else 0]
        return shape

    def _access(self, place):
        largest = max(x.width for x in place.shape.numbers()) // 8
        return [f"Aligned {largest}"] * (place.storage == "PhysicalStorageBuffer")

    def source_of(self, shape):
        """A readable place that has this type, but for its layout."""
        places = [place for place in self.readable if _holds(place.shape, shape)]
        place = self.rng.choice(places) if places else None
        while place and (inner := [n for n, p in enumerate(place.shape.parts) if _holds(p, shape)]):
            place = self.step(place, inner)
        return place

    def relaid(self, value, source, target):
        if source == target:
            return value
        if self.minor >= 4 and self.chance(0.8):
            return self.w.value("CopyLogical", target, value)
        parts = [
            self.relaid(self.w.value("CompositeExtract", old, value, n), old, new)
            for n, (old, new) in enumerate(zip(source.parts, target.parts, strict=True))
        ]
        return self.w.value("CompositeConstruct", target, *parts)

    def load(self, place):
        value = self.w.value("Load", place.shape, self.address(place), *self._access(place))
        return self.relaid(value, place.shape, place.shape.plain())

    # Statements.

    def assign(self, place, depth):
        shape = place.shape.plain()
        if not shape.is_leaf and not self.is_free(shape):
            return self.assign(self.step(place, range(shape.count)), depth)
        source = self.source_of(shape) if self.is_free(shape) and self.chance(0.2) else None
        if source and source.shape == place.shape and source.variable != place.variable:
            access = self._access(place) or self._access(source)
            return self.w.do("CopyMemory", self.address(place), self.address(source), *access)
        value = self.relaid(self.value(shape, depth), shape, place.shape)
        return self.w.do("Store", self.address(place), value, *self._access(place))

    def statement(self, depth=2):
        place = self.rng.choice(self.writable)
        while place.shape.parts and self.chance(0.5):
            place = self.step(place, range(place.shape.count))
        shape, is_shared = place.shape, place.storage not in ("Function", "Private")
        if is_shared and shape.width == 32 and shape.kind != "f" and self.chance(0.3):
            operands = self.address(place), self.w.word(2), self.w.word(0), self.value(shape, 1)
            self.w.value("Atomic" + self.rng.choice(_ATOMICS[shape.kind]), shape, *operands)
        else:
            self.assign(place, depth)

    def branch(self, condition, *arms):
        """Run one of two functions. Returns the operands for a phi of their results."""
        labels = [self.w.new_id() for _ in arms]
        return self._selection(["BranchConditional", condition, *labels], labels, arms)

    def _selection(self, instruction, labels, arms):
        merge, incoming = self.w.new_id(), []
        self.w.do("SelectionMerge", merge, "None")
        self.w.do(*instruction)
        for label, arm in zip(labels, arms, strict=True):
            self.w.begin(label)
            incoming += [arm(), self.w.label]
            self.w.do("Branch", merge)
        self.w.begin(merge)
        return incoming

    def switch(self, arm):
        shape = self.rng.choice(self.integers)
        # Cases that differ only in their top bits, or only in their lowest.
        cases = [self._integer(shape, bits) for bits in (1, 1 | 3 << shape.width - 2, -1, -2)]
        selector = self.w.constant(shape, cases[0])
        for n, case in enumerate(cases[1:]):
            is_mine = self.w.value("IEqual", BOOL, self.invocation(), self.w.word(n))
            selector = self.w.value(
                "Select", shape, is_mine, self.w.constant(shape, case), selector
            )
        chosen = self.rng.sample(cases, 2)
        default, *labels = (self.w.new_id() for _ in range(3))
        targets = [word for pair in zip(chosen, labels, strict=True) for word in pair]
        return self._selection(
            ["Switch", selector, default, *targets], [default, *labels], [arm] * 3
        )

    def loop(self, shape, first, change):
        """Apply `change` to a value once or twice."""
        w = self.w
        limit = self.below(2)
        header, body, onward, merge, counted, changed = (w.new_id() for _ in range(6))
        before = w.label
        w.do("Branch", header)
        w.begin(header)
        count = w.value("Phi", U32, w.word(0), before, counted, onward)
        value = w.value("Phi", shape, first, before, changed, onward)
        is_due = w.value("ULessThanEqual", BOOL, count, limit)
        w.do("LoopMerge", merge, onward, "None")
        w.do("BranchConditional", is_due, body, merge)
        w.begin(body)
        w.value("CopyObject", shape, change(value), id=changed)
        w.do("Branch", onward)
        w.begin(onward)
        w.value("IAdd", U32, count, w.word(1), id=counted)
        w.do("Branch", header)
        w.begin(merge)
        return value

    # Values.

    @staticmethod
    def _integer(shape, bits):
        bits %= 1 << shape.width
        return bits - (bits >> shape.width - 1 << shape.width) * (shape.kind == "i")

    def constant(self, shape):
        if self.chance(0.1):
            return self.w.declare(f"OpConstantNull {self.w.type(shape)}")
        if shape.parts:
            parts = " ".join(self.constant(part) for part in shape.parts)
            return self.w.declare(f"OpConstantComposite {self.w.type(shape)} {parts}")
        if shape.kind == "f":
            return self.w.constant(shape, self.rng.randint(-2047, 2047) / 64)  # A half holds it.
        return self.w.constant(shape, self._integer(shape, self.rng.getrandbits(64)))

    def condition(self, count=1):
        if count > 1:
            parts = [self.condition() for _ in range(count)]
            return self.w.value("CompositeConstruct", vector(BOOL, count), *parts)
        shape = self.rng.choice(self.integers)
        opcode = self.rng.choice(("ULessThan", "SLessThan"))
        return self.w.value(opcode, BOOL, self.value(shape, 0), self.value(shape, 0))

    def value(self, shape, depth):
        """An id of a type that has no layout."""
        if not self.is_free(shape):
            return self._stored_only(shape, depth)
        makers = [self._loaded] * 3 + [self._built] * bool(shape.parts)
        if depth > 0:
            makers += [self._chosen, self._merged, self._called, self._computed, self._computed]
            makers += [self._edited, self._extracted] if shape.parts else [self._extracted]
        return self.rng.choice(makers)(shape, depth - 1) or self._loaded(shape, 0)

    def _loaded(self, shape, depth):
        if source := self.source_of(shape):
            return self.load(source)
        return self._built(shape, 0) if shape.parts and self.chance(0.7) else self.constant(shape)

    def _stored_only(self, shape, depth):
        wide, source = shape.made_of(shape.scalar._replace(width=32)), self.source_of(shape)
        if source and self.chance(0.4):
            return self.load(source)
        if shape.scalar.kind != "f":
            return self.converted(self.value(wide, depth), wide, shape)
        exact = self.converted(self.load(source), shape, wide) if source else self.constant(wide)
        return self.converted(exact, wide, shape)

    def _built(self, shape, depth):
        parts = [self.value(part, min(depth, 0)) for part in shape.parts]
        return self.w.value("CompositeConstruct", shape, *parts)

    def _chosen(self, shape, depth):
        if not shape.is_leaf and self.minor < 4:
            return None
        count = shape.count if shape.is_leaf and (self.minor < 4 or self.chance(0.5)) else 1
        arms = self.value(shape, depth), self.constant(shape)
        return self.w.value("Select", shape, self.condition(count), *arms)

    def _merged(self, shape, depth):
        def arm():
            return self.value(shape, depth)

        if self.chance(0.3):
            return self.loop(shape, arm(), lambda value: self._changed(shape, value))
        incoming = self.switch(arm) if self.chance(0.5) else self.branch(self.condition(), arm, arm)
        return self.w.value("Phi", shape, *incoming)

    def _called(self, shape, depth):
        w, function = self.w, self.w.new_id()
        before = self.readable, self.writable
        self.readable, self.writable = (
            [place for place in places if place.variable in w.variables] for places in before
        )
        runtime_arrays = self.runtime_arrays
        self.runtime_arrays = [place for place in runtime_arrays if place.variable in w.variables]
        with w.function(function, shape, [shape, w.pointer("Function", shape)]) as (given, pointer):
            w.pointees[pointer] = shape
            place = Place(pointer, "Function", shape)
            w.do("Store", pointer, given)
            self.assign(self.step(place, range(shape.count)) if shape.parts else place, depth)
            w.do("ReturnValue", self._changed(shape, self.load(place)))
        (self.readable, self.writable), self.runtime_arrays = before, runtime_arrays
        local = w.variable("Function", shape)
        result = w.value("FunctionCall", shape, function, self.value(shape, 0), local)
        return result if self.chance(0.6) else w.value("Load", shape, local)

    def _changed(self, shape, value):
        if shape.is_leaf and shape.scalar.kind != "f" and self.chance(0.6):
            opcode = self.rng.choice(("IAdd", "ISub", "IMul", "BitwiseXor"))
            return self.w.value(opcode, shape, value, self.value(shape, 0))
        if shape.kind == "vector" and self.chance(0.4):
            part, index = self.value(shape.scalar, 0), self.as_any_integer(self.below(shape.count))
            return self.w.value("VectorInsertDynamic", shape, value, part, index)
        part, path = shape, []
        while part.parts and (not path or self.chance(0.5)):
            path.append(self.rng.randrange(part.count))
            part = part.parts[path[-1]]
        if not path:
            return value
        return self.w.value("CompositeInsert", shape, self.value(part, 0), value, *path)

    def _edited(self, shape, depth):
        if shape.kind == "matrix" and self.chance(0.5):
            rows = Shape(
                "matrix", parts=(vector(shape.scalar, shape.count),) * shape.parts[0].count
            )
            return self.w.value("Transpose", shape, self.value(rows, depth))
        if shape.kind == "vector" and self.chance(0.5):
            other = vector(shape.scalar, self.rng.randint(2, 4))
            picks = self.rng.choices(range(shape.count + other.count), k=shape.count)
            both = self.value(shape, depth), self.value(other, 0)
            return self.w.value("VectorShuffle", shape, *both, *picks)
        return self._changed(shape, self.value(shape, depth))

    def _extracted(self, shape, depth):
        if not shape.parts and self.chance(0.5):
            whole = vector(shape, self.rng.randint(2, 4))
            index = self.as_any_integer(self.below(whole.count))
            return self.w.value("VectorExtractDynamic", shape, self.value(whole, depth), index)
        wholes = [p.shape.plain() for p in self.writable if self.is_free(p.shape)]
        wholes = [whole for whole in wholes if whole != shape and _holds(whole, shape)]
        if not wholes:
            return None
        part = whole = self.rng.choice(wholes)
        path = []
        while part != shape:
            path.append(self.rng.choice([n for n, p in enumerate(part.parts) if _holds(p, shape)]))
            part = part.parts[path[-1]]
        return self.w.value("CompositeExtract", shape, self.value(whole, depth), *path)

    def _computed(self, shape, depth):
        """By a bitcast, a conversion or `.length()`."""
        if not shape.is_leaf:
            return None
        scalar, other = shape.scalar, self.rng.choice(self.scalars)
        if not shape.parts and scalar.kind != "f" and self.runtime_arrays and self.chance(0.3):
            block = self.rng.choice(self.runtime_arrays)
            length = self.w.value("ArrayLength", U32, block.variable, block.shape.count - 1)
            return self.converted(length, U32, shape)
        count, rest = divmod(shape.count * scalar.width, other.width)
        fits = not rest and count <= 4 and other != scalar and other not in self.stored_only
        if fits and (scalar.kind != "f" or not self.is_tame) and self.chance(0.7):
            return self.w.value("Bitcast", shape, self.value(vector(other, count), depth))
        source = shape.made_of(other)
        if scalar.kind == other.kind == "f":
            is_exact = self.is_tame and other.width < scalar.width
        else:
            is_exact = "f" not in (scalar.kind, other.kind) and other.width != scalar.width
        return self.converted(self.value(source, depth), source, shape) if is_exact else None
