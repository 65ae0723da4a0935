"""Runs a compute shader on lavapipe or on wgpu, with one signature for both.

`buffers[i]` is bound at set 0, binding i, as a storage buffer unless i is in `uniform`. `groups`
is a workgroup count along x, or a tuple of up to three. The result is every buffer's final
contents, as new arrays of the same types and shapes.
"""

import functools
import itertools

import numpy as np

from devtools.programs import ToolError


def dispatch_size(groups):
    """`groups` as a count along each of x, y and z."""
    return (*(int(count) for count in np.atleast_1d(groups)), 1, 1)[:3]


def arrays_like(originals, contents):
    """Each of `contents` as an array like its original, without any padding at the end."""
    return [
        np.frombuffer(data, array.dtype, array.size).reshape(array.shape).copy()
        for array, data in zip(originals, contents, strict=True)
    ]


def padded_bytes(array):
    """An array's bytes as whole words, at least one, as WebGPU needs them."""
    return array.tobytes() + bytes(-array.nbytes % 4) or bytes(4)


def run_lavapipe(
    spirv, buffers, groups=1, *, uniform=(), entry="main", push_constants=b"", spec=None
):
    """Run a module on lavapipe with all its features. Validate it first: the driver does not.

    `spec` maps specialization ids to numpy scalars, or to ints for 32-bit values. For other sets,
    descriptor arrays and addresses, use lowtide.run.vulkan.
    """
    from lowtide.run import vulkan

    job = vulkan.Job(
        spirv,
        [vulkan.Buffer(a.tobytes(), i, uniform=i in uniform) for i, a in enumerate(buffers)],
        dispatch_size(groups),
        entry,
        push_constants if isinstance(push_constants, bytes) else push_constants.tobytes(),
        {number: _constant_bytes(value) for number, value in (spec or {}).items()},
    )
    return arrays_like(buffers, vulkan.run(job, vulkan.open_device("llvmpipe")))


def _constant_bytes(value):
    if isinstance(value, int | np.bool_):
        return (int(value) % 2**32).to_bytes(4, "little")
    return value.tobytes()


@functools.cache
def _wgpu_device():
    import wgpu
    from wgpu.backends.wgpu_native.extras import set_instance_extras

    wgpu.logger.setLevel("ERROR")  # It warns of each decoration that it ignores.
    set_instance_extras(backends=["Vulkan"])
    for adapter in wgpu.gpu.enumerate_adapters_sync():
        if "llvmpipe" in adapter.info["device"]:
            return adapter.request_device_sync()
    raise ToolError("wgpu does not find lavapipe")


def load_wgpu(shader, entry="main"):
    """Compile SPIR-V bytes or WGSL text on wgpu with no optional feature, or raise ToolError."""
    import wgpu

    device = _wgpu_device()
    try:
        stage = {"module": device.create_shader_module(code=shader), "entry_point": entry}
        return device.create_compute_pipeline(layout="auto", compute=stage)
    except wgpu.GPUError as error:
        raise ToolError(f"wgpu: {error}") from None


def run_wgpu(shader, buffers, groups=1, *, uniform=(), entry="main"):
    """Run SPIR-V bytes or WGSL text on wgpu with no optional feature, or raise ToolError."""
    import wgpu

    device = _wgpu_device()
    pipeline = load_wgpu(shader, entry)
    try:
        resident = _upload(device, buffers, uniform)
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, _bind_group(device, pipeline, resident))
        compute.dispatch_workgroups(*dispatch_size(groups))
        compute.end()
        device.queue.submit([encoder.finish()])
        return arrays_like(buffers, [device.queue.read_buffer(buffer) for buffer in resident])
    except wgpu.GPUError as error:
        raise ToolError(f"wgpu: {error}") from None


def draw_point_wgpu(vertex, fragment, buffers):
    """Draw one point on a target of one pixel, so that each of the two shaders runs once."""
    import wgpu

    device, colours = _wgpu_device(), "rgba8unorm"
    try:
        stages = [{"module": device.create_shader_module(code=s)} for s in (vertex, fragment)]
        pipeline = device.create_render_pipeline(
            layout="auto",
            vertex=stages[0],
            primitive={"topology": "point-list"},
            fragment={**stages[1], "targets": [{"format": colours}]},
        )
        usage = wgpu.TextureUsage.RENDER_ATTACHMENT
        view = device.create_texture(size=(1, 1, 1), format=colours, usage=usage).create_view()
        resident, encoder = _upload(device, buffers), device.create_command_encoder()
        target = {"view": view, "load_op": "clear", "store_op": "store"}
        render = encoder.begin_render_pass(color_attachments=[target])
        render.set_pipeline(pipeline)
        render.set_bind_group(0, _bind_group(device, pipeline, resident))
        render.draw(1)
        render.end()
        device.queue.submit([encoder.finish()])
        return arrays_like(buffers, [device.queue.read_buffer(buffer) for buffer in resident])
    except wgpu.GPUError as error:
        raise ToolError(f"wgpu: {error}") from None


def _upload(device, buffers, uniform=()):
    from wgpu import BufferUsage

    kinds = BufferUsage.STORAGE, BufferUsage.UNIFORM
    return [
        device.create_buffer_with_data(
            data=padded_bytes(array), usage=kinds[i in uniform] | BufferUsage.COPY_SRC
        )
        for i, array in enumerate(buffers)
    ]


def _bind_group(device, pipeline, buffers):
    """Bind the buffers that the shader uses.

    An automatic layout leaves out unused bindings, as when a constant operand has been folded,
    and does not say which. So the largest subset that it accepts is searched for.
    """
    import wgpu

    layout = pipeline.get_bind_group_layout(0)
    entries = [{"binding": i, "resource": {"buffer": buffer}} for i, buffer in enumerate(buffers)]
    refusals = []
    for count in range(len(entries), -1, -1):
        for subset in itertools.combinations(entries, count):
            try:
                return device.create_bind_group(layout=layout, entries=list(subset))
            except wgpu.GPUValidationError as error:
                refusals.append(error)
    raise refusals[0]
