"""What Mesa's AMD compiler makes of a compute shader for Navi 21. It needs no GPU.

RADV's null device compiles but cannot run. It lives in a child process, because the Vulkan
loader chooses its drivers once.
"""

import functools
import json
import sys
from typing import NamedTuple

from devtools.programs import ToolError, driver_variables, radv_manifest, system_environment
from devtools.worker import Worker


class AmdCost(NamedTuple):
    instructions: int
    latency: int  # The compiler's estimate, in cycles.


def amd_cost(spirv, buffer_count, baseline=None) -> AmdCost:
    """A module's cost, net of `baseline`'s if one is given."""
    ours = amd_statistics(spirv, buffer_count)
    base = amd_cost(baseline, buffer_count) if baseline else AmdCost(0, 0)
    return AmdCost(ours["Instructions"] - base.instructions, ours["Latency"] - base.latency)


@functools.cache
def amd_statistics(spirv, buffer_count) -> dict[str, int]:
    """All the driver's figures, by its own names. The module's storage buffers are in set 0."""
    return _worker().ask({"spirv": spirv.hex(), "buffer_count": buffer_count})


@functools.cache
def _worker():
    manifest = radv_manifest()
    if not manifest:
        raise ToolError("RADV is missing; `python3 dev.py test-platforms` installs it")
    variables = system_environment() | driver_variables(manifest) | {"RADV_FORCE_FAMILY": "navi21"}
    return Worker("RADV", [sys.executable, "-m", "devtools.amd"], variables)


def _compile(spirv, buffer_count):
    from lowtide.run.vulkan import Buffer, Job, Pipeline
    from lowtide.run.vulkan_device import open_device, vk

    device = open_device(robust=False)  # Bounds checks would be counted too.
    job = Job(bytes.fromhex(spirv), [Buffer(b"", binding) for binding in range(buffer_count)])
    query = device.command("vkGetPipelineExecutableStatisticsKHR")
    with Pipeline(device, job, vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR) as pipeline:
        executable = vk.VkPipelineExecutableInfoKHR(pipeline=pipeline.handle)
        count = vk.ffi.new("uint32_t*")
        query(device.handle, vk.ffi.addressof(executable), count, vk.ffi.NULL)
        blank = vk.VkPipelineExecutableStatisticKHR()
        figures = vk.ffi.new("VkPipelineExecutableStatisticKHR[]", [blank] * count[0])
        query(device.handle, vk.ffi.addressof(executable), count, figures)
    return {vk.ffi.string(figure.name).decode(): figure.value.u64 for figure in figures}


def _serve():
    from lowtide.errors import HostError

    for line in sys.stdin:
        try:
            reply = {"result": _compile(**json.loads(line))}
        except HostError as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _serve()
