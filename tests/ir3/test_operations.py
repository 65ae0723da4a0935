"""Every arithmetic instruction at every width, on the simulator, against exact arithmetic."""

import functools
import itertools
from collections import defaultdict

import numpy as np
import pytest

from devtools.kernels import WORKGROUP, kernel, run_kernel
from lowtide.ops.expr import I32, OPERATIONS
from tests.ir3.simulated import on_both_generations, simulator
from tests.support.instructions import SIGNATURES, inputs_and_answers, is_right, samples

ROWS = 2 * WORKGROUP


@functools.cache
def kernels(signature):
    """The simulator fails on an undefined result, so only alike domains can share a kernel."""
    operands, answers = inputs_and_answers(signature)
    by_domain = defaultdict(list)
    for case, expected in answers.items():
        defined = [n for n, answer in enumerate(expected) if answer is not None]
        by_domain[tuple(defined[:ROWS])].append(case)
    return [
        (
            kernel([case.instruction for case in cases], *SIGNATURES[signature]),
            [array[list(rows)] for array in operands],
            {case: [answers[case][n] for n in rows] for case in cases},
        )
        for rows, cases in by_domain.items()
    ]


@pytest.mark.parametrize(
    ("signature", "generation"),
    [
        (signature, generation)
        for signature, generation in itertools.product(SIGNATURES, ["a3xx", "a6xx"])
        # The bit-field insert's kernel has five buffers. The random programs have it on a6xx.
        if len(SIGNATURES[signature][0]) < 4 or generation == "a3xx"
    ],
)
def test_instruction(signature, generation):
    result = SIGNATURES[signature][1]
    for module, operands, answers in kernels(signature):
        rows = run_kernel(simulator(generation), module, operands, result, len(answers))
        for (case, expected), row in zip(answers.items(), rows.tolist(), strict=True):
            for n, (got, answer) in enumerate(zip(row, expected, strict=True)):
                inputs = [array[n] for array in operands]
                assert is_right(got, answer, result, case.ulps), (case.instruction, inputs)


# Inputs on which Mesa's divisions have gone wrong.
HARD_DIVISIONS = [(1, 0x80000001), (2254970761, 33), (3732435016, 28), (4294967295, 32513)]


@on_both_generations
@pytest.mark.parametrize("approximation", ["low", "high"])
@pytest.mark.parametrize("type", ["u32", "u64"])
def test_division_with_the_worst_reciprocals(type, approximation, generation):
    random = np.random.default_rng(1)
    n, d = samples(random, type, 1024), np.maximum(samples(random, type, 1024), 1)
    n[:4], d[:4] = zip(*HARD_DIVISIONS, strict=True)
    module = kernel(["OpUDiv", "OpUMod"], [type, type], type)
    rows = run_kernel(simulator(generation, approximation), module, [n, d], type, 2)
    assert rows.tolist() == [(n // d).tolist(), (n % d).tolist()]


@on_both_generations
@pytest.mark.parametrize("constant", [3, 10, 641, 65535, 65536, 0x10001, 0x7FFF0000, 0xFFFFFFFB])
def test_constant_operand(constant, generation):
    """Half of a product folds away when the constant has an empty half."""
    n = samples(np.random.default_rng(constant), "u32", ROWS)
    instructions = ["OpIMul", "OpUMulExtended:1", "OpUDiv", "OpUMod"]
    module = kernel(instructions, ["u32", "u32"], "u32", constants={1: constant})

    def run(module, buffers, groups):
        return simulator(generation)(module, [buffers[0], buffers[2]], groups)

    wide = n.astype(np.uint64)
    expected = [wide * constant % 2**32, wide * constant >> 32, n // constant, n % constant]
    assert run_kernel(run, module, [n, n], "u32", 4).tolist() == [e.tolist() for e in expected]


@pytest.mark.parametrize("name", [name for name, op in OPERATIONS.items() if op.ir3_only])
def test_what_folds_agrees_with_the_meaning(name):
    """Bounds and identities act on operands of which only some bits are known to be zero."""
    op, random = OPERATIONS[name], np.random.default_rng(2)
    masks = [1, 0xFF, 0xFFFF, 0xFFFF0000, 0x7FFFFF, 0xFFFFFF, 0x1FFFF, I32.mask]
    for ones in itertools.product(masks, repeat=len(op.signature(32)[0])):
        parameters = list(map(I32.parameter, ones))
        node = op(*parameters)
        for bits in (ones, [mask & int(random.integers(1 << 32)) for mask in ones]):
            value = op.meaning(*map(I32.constant, bits)).constant
            assert not value & ~node.ones
            assert all(value == b for p, b in zip(parameters, bits, strict=True) if p is node)
