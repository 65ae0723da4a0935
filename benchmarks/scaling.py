"""Time and memory as a module grows tenfold, in the shapes that hurt compilers."""

import statistics
import time
import tracemalloc

import lowtide
from benchmarks.markdown import table
from devtools.shaders import assemble

_MODULE = """
    OpCapability Shader
    OpCapability Int64
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    OpDecorate %Block Block
    OpMemberDecorate %Block 0 Offset 0
    OpMemberDecorate %Block 1 Offset 8
    OpDecorate %data DescriptorSet 0
    OpDecorate %data Binding 0
    %void = OpTypeVoid
    %bool = OpTypeBool
    %uint = OpTypeInt 32 0
    %long = OpTypeInt 64 0
    %action = OpTypeFunction %void
    %step = OpTypeFunction %long %long
    %Block = OpTypeStruct %long %uint
    %toBlock = OpTypePointer StorageBuffer %Block
    %toLong = OpTypePointer StorageBuffer %long
    %toUint = OpTypePointer StorageBuffer %uint
    %data = OpVariable %toBlock StorageBuffer
    %first = OpConstant %uint 0
    %second = OpConstant %uint 1
    {declarations}
    %main = OpFunction %void None %action
    %entry = OpLabel
    %wide = OpAccessChain %toLong %data %first
    %word = OpAccessChain %toUint %data %second
    %x0 = OpLoad %long %wide
    %w0 = OpLoad %uint %word
    {body}
    OpReturn
    OpFunctionEnd
    {functions}
"""


def _module(body, declarations=(), functions=()):
    parts = {"body": body, "declarations": declarations, "functions": functions}
    return assemble(_MODULE.format(**{name: "\n".join(lines) for name, lines in parts.items()}))


def one_block(size):
    step = """%q{n} = OpUDiv %uint %w{n} %w0
        %w{m} = OpIAdd %uint %q{n} %w{n}
        %x{m} = OpIMul %long %x{n} %x0"""
    steps = [step.format(n=n, m=n + 1) for n in range(size)]
    return _module([*steps, f"OpStore %wide %x{size}", f"OpStore %word %w{size}"])


def deep_nesting(size):
    opening = """%x{m} = OpIMul %long %x{n} %x0
        %q{n} = OpUMod %uint %w0 %w0
        OpStore %word %q{n}
        %c{n} = OpULessThan %bool %x{m} %x0
        OpSelectionMerge %after{n} None
        OpBranchConditional %c{n} %inside{n} %after{n}
        %inside{n} = OpLabel"""
    closing = "OpBranch %after{n}\n%after{n} = OpLabel\nOpStore %wide %x{m}"
    steps = [opening.format(n=n, m=n + 1) for n in range(size)]
    return _module([*steps, *(closing.format(n=n, m=n + 1) for n in reversed(range(size)))])


def call_chain(size):
    function = """%f{n} = OpFunction %long None %step
        %p{n} = OpFunctionParameter %long
        %start{n} = OpLabel
        %square{n} = OpIMul %long %p{n} %p{n}
        %r{n} = {call} %square{n}
        OpReturnValue %r{n}
        OpFunctionEnd"""
    calls = [f"OpFunctionCall %long %f{n}" for n in range(1, size)] + ["OpNot %long"]
    functions = [function.format(n=n, call=call) for n, call in enumerate(calls)]
    return _module(["%y = OpFunctionCall %long %f0 %x0", "OpStore %wide %y"], (), functions)


def many_types(size):
    declaration = """%S{n} = OpTypeStruct %uint %long
        %toS{n} = OpTypePointer Private %S{n}
        %v{n} = OpVariable %toS{n} Private"""
    use = "%s{n} = OpCompositeConstruct %S{n} %w0 %x0\nOpStore %v{n} %s{n}"
    return _module(*([text.format(n=n) for n in range(size)] for text in (use, declaration)))


def many_divisors(size):
    use = "%q{n} = OpUDiv %uint %w0 %d{n}\nOpStore %word %q{n}"
    constants = [f"%d{n} = OpConstant %uint {size + 2 * n + 1}" for n in range(size)]
    return _module([use.format(n=n) for n in range(size)], constants)


# SPIR-V allows control flow to nest 1023 deep.
SHAPES = {
    one_block: 2000,
    deep_nesting: 100,
    call_chain: 1000,
    many_types: 1000,
    many_divisors: 300,
}


def _seconds(module, repeats):
    start = time.process_time()
    for _ in range(repeats):
        lowtide.lower(module, "core32")
    return (time.process_time() - start) / repeats


def _peak_bytes(module):
    tracemalloc.start()
    lowtide.lower(module, "core32")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def report():
    rows = []
    for shape, size in SHAPES.items():
        modules = shape(size), shape(10 * size)
        # Taking turns, for equally long, cancels the drift in a machine's speed.
        turns = [(_seconds(modules[0], 10), _seconds(modules[1], 1)) for _ in range(5)]
        small, large = map(statistics.median, zip(*turns, strict=True))
        memory = _peak_bytes(modules[1]) / _peak_bytes(modules[0])
        title = f"{shape.__name__.replace('_', ' ')}, {size} to {10 * size}"
        rows.append([title, f"{large:.2f} s", f"{large / small:.1f}", f"{memory:.1f}"])
    return table(["shape", "the larger takes", "times the time", "times the memory"], rows)
