"""Lowers a program, checks the output's declarations, and runs it beside the original."""

import contextlib
import re

import numpy as np

from devtools import devices, shaders, translate
from devtools.layouts.program import ADDRESSES, FREE_BINDING, INPUT, OUTPUT, UNIFORM, generate
from lowtide.driver import lower_bytes
from lowtide.run import vulkan
from lowtide.target.options import effective_profile, make_options

_EVERY = [8, 16, 32, 64]
# A name, and the widths of integers, floats, storage buffers and uniform buffers.
_CUSTOM = {
    "registers-only": (_EVERY, [16, 32, 64], [32], [32]),
    "storage-only": ([32], [32], _EVERY, _EVERY),
    "storage-16": ([32, 64], [32], [16, 32], [32]),
    "halves": ([8, 32], [16, 32, 64], [16, 32, 64], [16, 32, 64]),
}
TARGETS = (
    *("core32", "android", "metal", "d3d12", "gles3", "webgpu"),
    *("core32 api", "android api", *_CUSTOM, "storage-only f2f16"),
)
_TRANSLATORS = {"gles3": translate.to_essl, "metal": translate.to_msl, "d3d12": translate.to_hlsl}
CONSUMERS = ("webgpu", *_TRANSLATORS)
# Capabilities that a module has by declaring another.
_IMPLIED = {
    "UniformAndStorageBuffer8BitAccess": "StorageBuffer8BitAccess",
    "UniformAndStorageBuffer16BitAccess": "StorageBuffer16BitAccess",
    "Int64Atomics": "Int64",
}


def options_for(target, **more):
    """The options that one of TARGETS stands for."""
    name, _, variant = target.partition(" ")
    more |= {"api": {"accuracy": "api"}, "f2f16": {"lower": "f2f16,f2f32@16"}, "": {}}[variant]
    if name not in _CUSTOM:
        return make_options(name, **more)
    ints, floats, storage, uniform = _CUSTOM[name]
    core = make_options("core32", **more)
    profile = core.profile.replace("int = [32]", f"int = {ints}")
    profile = profile.replace("float = [32]", f"float = {floats}")
    profile = profile.replace("widths = [32]", f"widths = {storage}\nuniform_widths = {uniform}")
    return core._replace(target=name, profile=profile)


def check_declarations(before, after, options, *flags):
    """The output is valid, has only what the target has, and keeps the host's interface."""
    shaders.validate(after, *flags)
    old, new = (shaders.disassemble(spirv, "--raw-id") for spirv in (before, after))
    profile = effective_profile(options)
    held = {f"{type.kind.__name__}{type.width}" for type in profile.types}
    stored = (profile.storage_widths | profile.varying_widths) & {8, 16}
    for kind, width in re.findall(r"OpType(Int|Float) (\d+)", new):
        assert kind + width in held or int(width) in stored, f"{kind}{width} is left"

    had, has = (set(re.findall(r"OpCapability (\w+)", text)) for text in (old, new))
    had |= {_IMPLIED[name] for name in had & _IMPLIED.keys()}
    assert has <= had, f"{has - had} was added"
    for name in has:
        if re.fullmatch(r"(Int|Float)\d+", name):
            assert name in held, f"{name} is left"
        elif narrow := re.fullmatch(r"StorageBuffer(\d+)BitAccess", name):
            assert int(narrow[1]) in profile.storage_widths, f"{name} is left"

    # A varying that covers two locations may become two varyings.
    assert set(re.findall(r"Location \d+", old)) <= set(re.findall(r"Location \d+", new))
    kept = [r'OpEntryPoint (\w+) %\d+ (".*")', r"(Component|BuiltIn) (\w+)"]
    kept += [] if options.push_constants else [r"(Binding|DescriptorSet) (\d+)"]
    kept += [] if options.spec or options.spec_defaults else [r"SpecId (\d+)"]
    for pattern in kept:
        assert set(re.findall(pattern, old)) == set(re.findall(pattern, new)), pattern


def _on_lavapipe(spirv, program, moves_push_constants=False):
    buffers = [vulkan.Buffer(d, n, uniform=n == UNIFORM) for n, d in enumerate(program.buffers)]
    if moves_push_constants:
        buffers.append(vulkan.Buffer(program.push_constants or bytes(4), FREE_BINDING))
    addresses = [vulkan.Address(n, ADDRESSES, 8 * n) for n in (INPUT, OUTPUT)]
    job = vulkan.Job(
        spirv,
        buffers,
        push_constants=b"" if moves_push_constants else program.push_constants,
        addresses=addresses * program.has_addresses,
    )
    return vulkan.run(job, vulkan.open_device("llvmpipe"))[OUTPUT]


def _on_wgpu(shader, program):
    contents = [*program.buffers, b"", program.push_constants]
    arrays = [np.frombuffer(data, np.uint8) for data in contents]
    return devices.run_wgpu(shader, arrays, uniform=[UNIFORM])[OUTPUT].tobytes()


def _compare(expected, found, where):
    wrong = [at for at, (a, b) in enumerate(zip(expected, found, strict=True)) if a != b]
    assert not wrong, f"{where}, {len(wrong)} bytes differ: {wrong[:12]}"


def prepared(seed, target, consumers=False):
    """The program for a seed, and the options to lower it with."""
    # Halves that are held as floats keep their bits only if they are normal.
    program = generate(seed, is_tame=target.endswith("api"), addresses=not consumers)
    if seed % 4 == 3:
        # spirv-opt may fold a conversion into a constant of a type that can only be stored.
        with contextlib.suppress(shaders.ToolError):
            optimised = shaders.optimise(program.spirv)
            shaders.validate(optimised, *program.layout_flags)
            program = program._replace(spirv=optimised)
    moves = (consumers and target == "webgpu") or seed % 7 == 0
    return program, options_for(target, push_constants=f"0,{FREE_BINDING}" if moves else None)


def check_seed(seed, target, consumers=False):
    """Raises AssertionError or ToolError at a fault. `consumers` adds wgpu, naga, SPIRV-Cross."""
    program, options = prepared(seed, target, consumers)
    shaders.validate(program.spirv, *program.layout_flags)
    lowered = lower_bytes(program.spirv, options).spirv
    check_declarations(program.spirv, lowered, options, *program.layout_flags)
    expected = _on_lavapipe(program.spirv, program)
    if consumers and target == "webgpu":
        _compare(expected, _on_wgpu(lowered, program), "on wgpu")
        _compare(expected, _on_wgpu(translate.to_wgsl(lowered), program), "as WGSL")
        return
    if consumers:
        _TRANSLATORS[target](lowered)
    if lowered != program.spirv:
        moves = bool(options.push_constants)
        _compare(expected, _on_lavapipe(lowered, program, moves), "on lavapipe")
