"""Random types, and their layout in memory. This shares no code with lowtide's own."""

from typing import NamedTuple

# "relaxed" is std430 with vectors aligned like their components, which Vulkan 1.1 allows.
RULES = ("std430", "std140", "scalar", "relaxed")
_MOST_NUMBERS = 20  # In one type. Drivers compile whole copies slowly.


class Member(NamedTuple):
    offset: int
    matrix_stride: int
    row_major: bool


class Shape(NamedTuple):
    """A type. Equal shapes get one declaration."""

    kind: str  # "u", "i" or "f" for a scalar, else "bool", "vector", "matrix", "array" or "struct".
    width: int = 0
    parts: tuple = ()  # One for each component, column, element or member.
    stride: int = 0
    members: tuple = ()
    is_runtime: bool = False
    block: str = ""  # The decoration of a buffer's own struct.

    @property
    def is_leaf(self):
        return not self.parts or self.kind == "vector"

    @property
    def scalar(self):
        return self.parts[0].scalar if self.parts else self

    @property
    def count(self):
        return len(self.parts) or 1

    def numbers(self):
        return [x for part in self.parts for x in part.numbers()] if self.parts else [self]

    def plain(self):
        """The same type with no layout."""
        return Shape(self.kind, self.width, tuple(part.plain() for part in self.parts))

    def made_of(self, scalar):
        """A scalar or vector of this one's length."""
        return vector(scalar, self.count)


BOOL, U32 = Shape("bool"), Shape("u", 32)
INTEGERS = [Shape(kind, width) for kind in "ui" for width in (8, 16, 32, 64)]
FLOATS = [Shape("f", width) for width in (16, 32, 64)]


def vector(scalar, count):
    return Shape("vector", parts=(scalar,) * count) if count > 1 else scalar


def array(element, count, is_runtime=False):
    return Shape("array", parts=(element,) * count, is_runtime=is_runtime)


def struct(members):
    return Shape("struct", parts=tuple(members))


def random_shapes(rng, scalars):
    """A pool of types, each made of earlier ones, so that different variables have equal parts."""
    pool = [vector(x, rng.choice((1, 1, 2, 3, 4))) for x in scalars for _ in range(2)]
    for scalar in scalars:
        if scalar.kind == "f" and rng.random() < 0.6:
            column = vector(scalar, rng.randint(2, 4))
            pool.append(Shape("matrix", parts=(column,) * rng.randint(2, 4)))
    for _ in range(7):
        if rng.random() < 0.4:
            shape = array(rng.choice(pool), rng.randint(1, 5))
        else:
            shape = struct(rng.choices(pool, k=rng.randint(1, 4)))
        pool += [shape, shape] if len(shape.numbers()) <= _MOST_NUMBERS else []
    return pool


def round_up(size, alignment):
    return size + -size % alignment


class Laid(NamedTuple):
    shape: Shape
    size: int
    alignment: int
    matrix_stride: int = 0


class Layout:
    """Places types by a rule. An irregular layout adds gaps and reorders members."""

    def __init__(self, rng, rule, is_irregular):
        self.rng = rng
        self.rule = rule
        self.is_irregular = is_irregular

    def _gap(self, alignment):
        return alignment * self.rng.choice((0, 0, 0, 1, 3)) * self.is_irregular

    def _extended(self, alignment):
        return round_up(alignment, 16) if self.rule == "std140" else alignment

    def place(self, shape, row_major=False):
        if shape.is_leaf:
            size, count = shape.scalar.width // 8, shape.count
            slots = 1 if self.rule == "scalar" else count + (count == 3)
            return Laid(shape, size * count, size * slots)
        if shape.kind == "struct":
            return self.place_struct(shape)
        element, count = shape.parts[0], shape.count
        if shape.kind == "matrix" and row_major:
            element, count = vector(shape.scalar, count), element.count
        inner = self.place(element, row_major)
        alignment = self._extended(inner.alignment)
        stride = round_up(inner.size, alignment) + self._gap(alignment)
        if shape.kind == "matrix":
            return Laid(shape, stride * count, alignment, stride)
        size = stride * (count - 1) + (inner.size if self.rule == "scalar" else stride)
        laid = shape._replace(parts=(inner.shape,) * count, stride=stride)
        return Laid(laid, size, alignment, inner.matrix_stride)

    def place_struct(self, shape, start=0):
        order = list(range(shape.count))
        if self.is_irregular and not shape.parts[-1].is_runtime and self.rng.random() < 0.3:
            self.rng.shuffle(order)
        parts, members, end, alignment = [None] * shape.count, [None] * shape.count, start, 1
        for index in order:
            row_major = self.rng.random() < 0.4
            laid = self.place(shape.parts[index], row_major)
            offset = round_up(end, laid.alignment) + self._gap(laid.alignment)
            if self.rule == "relaxed" and laid.shape.is_leaf:
                tight = round_up(end, laid.shape.scalar.width // 8)
                if tight != offset and tight % 16 + laid.size <= 16:
                    offset, alignment = tight, max(alignment, 16)  # So that it never straddles.
            parts[index], members[index] = laid.shape, Member(offset, laid.matrix_stride, row_major)
            end, alignment = offset + laid.size, max(alignment, self._extended(laid.alignment))
        size = end if self.rule == "scalar" else round_up(end, alignment)
        return Laid(shape._replace(parts=tuple(parts), members=tuple(members)), size, alignment)
