import struct
import subprocess
import sys

import pytest

from devtools.programs import ROOT
from devtools.shaders import compile_glsl
from lowtide.errors import HostError
from lowtide.run.vulkan import Address, Buffer, Job, list_devices, open_device, run


def shader(body):
    return compile_glsl(f"#version 450\n{body}", "comp", "vulkan1.2")


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


@pytest.fixture(scope="module")
def nothing():
    return shader("void main() {}")


def test_every_kind_of_input_reaches_the_shader():
    spirv = compile_glsl(
        """#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(constant_id = 7) const uint small = 0;
        layout(constant_id = 2) const uint64_t big = 0;
        layout(push_constant) uniform P { uint pushed; };
        layout(set = 0, binding = 5) uniform U { uint scale; };
        layout(set = 2, binding = 1) buffer A { uint value; } array[2];
        layout(set = 2, binding = 9) buffer O { uint results[]; };
        void main() {
            results[0] = small; results[1] = uint(big >> 32); results[2] = pushed;
            results[3] = scale; results[4] = array[0].value; results[5] = array[1].value;
            uvec3 n = gl_NumWorkGroups;
            results[6] = n.x * 100 + n.y * 10 + n.z;
        }""",
        "comp",
        "vulkan1.2",
        *("-e", "start", "--source-entrypoint", "main"),
    )
    buffers = [
        Buffer(words(4), binding=5, uniform=True),
        Buffer(words(5), binding=1, set=2),
        Buffer(words(6), binding=1, set=2),
        Buffer(bytes(28), binding=9, set=2),
    ]
    constants = {7: words(1), 2: words(9, 2)}
    job = Job(spirv, buffers, (2, 3, 4), "start", words(3), constants)
    assert run(job) == [words(4), words(5), words(6), words(1, 2, 3, 4, 5, 6, 234)]


def test_narrow_and_wide_types_in_a_buffer_of_odd_length():
    spirv = shader("""
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(binding = 0) buffer B { double d; int64_t l; float16_t h; uint8_t b; };
        void main() { d /= 3.0lf; l *= l; h += h; b += uint8_t(200); }""")
    (result,) = run(Job(spirv, [Buffer(struct.pack("<dqeB", 1, 3**19, 1.5, 100), 0)]))
    assert struct.unpack("<dqeB", result) == (1 / 3, 3**38, 3.0, 44)


def test_addresses_reach_push_constants_and_buffers():
    spirv = shader("""
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Cell { uint value; };
        layout(push_constant) uniform P { Cell source; };
        layout(binding = 0) buffer B { uint addend; Cell target; };
        void main() { target.value = source.value + addend; }""")
    buffers = [Buffer(words(2, 0, 7, 7), 0), Buffer(words(40), None), Buffer(words(0), None)]
    addresses = [Address(of=1, into=None), Address(of=2, into=0, offset=8)]
    job = Job(spirv, buffers, push_constants=bytes(8), addresses=addresses)
    assert run(job) == [words(2, 0, 7, 7), words(40), words(42)]


def test_devices_are_chosen_by_index_or_name():
    (only,) = list_devices()
    assert only.kind == "CPU"
    assert open_device() is open_device(0) is open_device("0") is open_device("LLVMpipe")
    with pytest.raises(HostError, match=r"no device matches 3.*0: llvmpipe"):
        open_device(3)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"spirv": b"#version 450\n" * 4}, "not a little-endian SPIR-V"),
        ({"groups": (1, 2**31, 1)}, "workgroups along y"),
        ({"push_constants": bytes(2**16)}, "push constants"),
        ({"buffers": [Buffer(b"", 0, set=999)]}, "descriptor set"),
        ({"buffers": [Buffer(b"", -1)]}, "the binding"),
        ({"buffers": [Buffer(b"", 0), Buffer(b"", 0, uniform=True)]}, "both uniform and storage"),
        ({"addresses": [Address(0, None)]}, "no such buffer"),
        ({"buffers": [Buffer(bytes(8), 0)], "addresses": [Address(0, 0, 4)]}, "does not fit"),
    ],
)
def test_impossible_jobs_are_refused(nothing, fields, cause):
    with pytest.raises(HostError, match=cause):
        run(Job(**{"spirv": nothing, "buffers": [], **fields}))


def test_a_job_needs_no_buffers(nothing):
    assert run(Job(nothing, [])) == []


def child(script, stdin=b""):
    done = subprocess.run(
        [sys.executable, "-c", script], input=stdin, capture_output=True, cwd=ROOT, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def test_an_endless_shader_times_out():
    spirv = shader("""
        layout(binding = 0) coherent buffer B { uint n; };
        void main() { while (n != 1) atomicAdd(n, 2); }""")
    script = """if True:
        import os, sys
        from lowtide.errors import HostError
        from lowtide.run.vulkan import Buffer, Job, run
        job = Job(sys.stdin.buffer.read(), [Buffer(bytes(4), 0)], (65535, 16, 1))
        for _ in range(2):
            try:
                run(job, timeout=0.05)
            except HostError as error:
                print(error.cause, flush=True)
        os._exit(0)"""
    assert child(script, spirv).splitlines() == [
        "the shader did not finish in 0.05 s",
        "an earlier shader never finished",
    ]


def test_a_machine_without_a_driver_gets_a_host_error(monkeypatch, tmp_path):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    script = """if True:
        from lowtide.errors import HostError
        from lowtide.run.vulkan import open_device
        try:
            open_device()
        except HostError as error:
            print(error)"""
    assert "no driver" in child(script)
