"""Dispatches a compute shader on a Vulkan device and reads its buffers back.

Drivers trust their input: an invalid module, a binding that the shader uses but is not given, or
a stray address can crash the process. Run a shader that may misbehave in a child process.
"""

from __future__ import annotations

import copy
import timeit
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from lowtide.errors import HostError
from lowtide.run.vulkan_device import Device, DeviceInfo, list_devices, open_device, reporting, vk

__all__ = [
    "Address",
    "Buffer",
    "Device",
    "DeviceInfo",
    "Job",
    "Pipeline",
    "dispatch",
    "list_devices",
    "open_device",
    "run",
]

_MAGIC = b"\x03\x02\x23\x07"
_HEADER_BYTES = 20
_ADDRESS_BYTES = 8
_WHOLE_SIZE = 2**64 - 1
_LAST_BINDING = 2**16 - 1  # Vulkan states no limit, but drivers allocate a table this long.
_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
# Two flags that the `vulkan` package leaves out.
_USAGE_DEVICE_ADDRESS = 0x20000  # VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
_ALLOCATE_DEVICE_ADDRESS = 0x2  # VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT


@dataclass(frozen=True)
class Buffer:
    """A buffer's first contents and its place.

    Buffers on one set and binding form a descriptor array, in the order given. A buffer with no
    binding is reached only through an Address.
    """

    data: bytes
    binding: int | None
    set: int = 0
    uniform: bool = False


@dataclass(frozen=True)
class Address:
    """Asks for the device address of `buffers[of]` to be written at byte `offset` of
    `buffers[into]`, or of the push constants if `into` is None."""

    of: int
    into: int | None
    offset: int = 0


@dataclass(frozen=True)
class Job:
    """One dispatch. `specialization` maps constant ids to little-endian values."""

    spirv: bytes
    buffers: Sequence[Buffer]
    groups: tuple[int, int, int] = (1, 1, 1)
    entry: str = "main"
    push_constants: bytes = b""
    specialization: Mapping[int, bytes] = field(default_factory=dict)
    addresses: Sequence[Address] = ()

    def descriptors(self) -> dict[tuple[int, int], list[int]]:
        """(set, binding) -> the indices of the buffers there."""
        places: dict[tuple[int, int], list[int]] = {}
        for index, buffer in enumerate(self.buffers):
            if buffer.binding is not None:
                places.setdefault((buffer.set, buffer.binding), []).append(index)
        return places


def run(job: Job, device: Device | None = None, timeout: float = 60.0) -> list[bytes]:
    """Dispatch a job and return each buffer's final contents.

    `timeout` is in seconds and covers the dispatch, not the driver's compiler. A device that has
    timed out takes no more jobs, and the process should leave by `os._exit`, as a driver's exit
    handlers may wait for the shader. Addresses read back as the bytes that the job had in their
    place unless the shader changed them, so that two runs can be compared.
    """
    with Pipeline(device or open_device(), job) as pipeline:
        return dispatch(pipeline, job, timeout)


def dispatch(compiled: Pipeline, job: Job, timeout: float) -> list[bytes]:
    """As `run`, for a job that differs from the compiled one only in its buffers' bytes."""
    device = compiled.device
    with compiled.borrowed() as pipeline, reporting(device.name, "the shader could not be run"):
        memory = [_upload(pipeline, buffer, bool(job.addresses)) for buffer in job.buffers]
        handles = [handle for handle, _ in memory]
        push_constants = bytearray(_padded(job.push_constants))
        pointers = {address: _address(device, handles[address.of]) for address in job.addresses}
        for address, pointer in pointers.items():
            holder = push_constants if address.into is None else memory[address.into][1]
            holder[_span(address)] = pointer

        sets = _bind(pipeline, job, handles)
        _submit(pipeline, _record(pipeline, job, sets, push_constants), timeout)

        for address, pointer in pointers.items():
            if address.into is not None and memory[address.into][1][_span(address)] == pointer:
                original = job.buffers[address.into].data
                memory[address.into][1][_span(address)] = original[_span(address)]
        return [view[: len(b.data)] for (_, view), b in zip(memory, job.buffers, strict=True)]


def time_dispatch(job: Job, device: Device, repeats: int = 3) -> float:
    """The seconds of the quickest dispatch, after one in which the driver may still compile."""
    with Pipeline(device, job) as pipeline, reporting(device.name, "the shader could not be run"):
        handles = [_upload(pipeline, buffer, addressable=False)[0] for buffer in job.buffers]
        sets = _bind(pipeline, job, handles)
        commands = _record(pipeline, job, sets, bytearray(_padded(job.push_constants)))
        seconds = timeit.repeat(
            lambda: _submit(pipeline, commands, 60), number=1, repeat=repeats + 1
        )
        return min(seconds[1:])


class Pipeline:
    """A job's compiled shader. On exit it destroys itself and everything made by `create`."""

    def __init__(self, device: Device, job: Job, flags: int = 0) -> None:
        if device.stuck:
            raise HostError(device.name, "an earlier shader never finished")
        _check(job, device)
        self.device = device
        with ExitStack() as self.cleanup, reporting(device.name, "the driver refused the shader"):
            self.set_layouts = self._set_layouts(job)
            self.layout = self._layout(job)
            self.handle = self._compile(job, flags)
            self.cleanup = self.cleanup.pop_all()  # It compiled: keep everything until exit.

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.device.stuck:  # Or a shader still uses these objects.
            self.cleanup.close()

    def borrowed(self) -> Pipeline:
        """The same shader. On exit it destroys only what has been made since."""
        other = copy.copy(self)
        other.cleanup = ExitStack()
        return other

    def create(self, kind: str, **fields: Any) -> Any:
        """Call vkCreate<kind>."""
        request = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        handle = getattr(vk, f"vkCreate{kind}")(self.device.handle, request, None)
        self.cleanup.callback(getattr(vk, f"vkDestroy{kind}"), self.device.handle, handle, None)
        return handle

    def _set_layouts(self, job: Job) -> list[Any]:
        descriptors = job.descriptors()
        count = max((number + 1 for number, _ in descriptors), default=0)
        sets: list[list[Any]] = [[] for _ in range(count)]
        for (number, binding), indices in descriptors.items():
            kind = _descriptor_type(job.buffers[indices[0]])
            sets[number].append(
                vk.VkDescriptorSetLayoutBinding(binding, kind, len(indices), _COMPUTE)
            )
        return [self.create("DescriptorSetLayout", pBindings=bindings) for bindings in sets]

    def _layout(self, job: Job) -> Any:
        size = len(_padded(job.push_constants))
        ranges = [vk.VkPushConstantRange(_COMPUTE, 0, size)] if size else []
        return self.create(
            "PipelineLayout", pSetLayouts=self.set_layouts, pPushConstantRanges=ranges
        )

    def _compile(self, job: Job, flags: int) -> Any:
        module = self.create("ShaderModule", codeSize=len(job.spirv), pCode=job.spirv)
        values, entries = bytearray(), []
        for constant, value in job.specialization.items():
            entries.append(vk.VkSpecializationMapEntry(constant, len(values), len(value)))
            values += value
        # These locals own the memory that `request` points into.
        data = vk.ffi.from_buffer(values)
        constants = vk.VkSpecializationInfo(pMapEntries=entries, dataSize=len(values), pData=data)
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=_COMPUTE, module=module, pName=job.entry, pSpecializationInfo=constants
        )
        request = vk.VkComputePipelineCreateInfo(flags=flags, stage=stage, layout=self.layout)
        (handle,) = vk.vkCreateComputePipelines(
            self.device.handle, vk.VK_NULL_HANDLE, 1, [request], None
        )
        self.cleanup.callback(vk.vkDestroyPipeline, self.device.handle, handle, None)
        return handle


def _check(job: Job, device: Device) -> None:
    """Refuse what would be undefined behaviour in the driver."""
    if len(job.spirv) < _HEADER_BYTES or len(job.spirv) % 4 or job.spirv[:4] != _MAGIC:
        raise HostError(device.name, "the shader is not a little-endian SPIR-V module")

    def at_most(what: str, asked: int, limit: int) -> None:
        if not 0 <= asked <= limit:
            raise HostError(device.name, f"{what} is {asked}; it must be from 0 to {limit}")

    limits = device.limits
    for axis, count, limit in zip("xyz", job.groups, limits.maxComputeWorkGroupCount, strict=True):
        at_most(f"the number of workgroups along {axis}", count, limit)
    at_most("the size of the push constants", len(job.push_constants), limits.maxPushConstantsSize)
    for (number, binding), indices in job.descriptors().items():
        at_most("the descriptor set", number, limits.maxBoundDescriptorSets - 1)
        at_most("the binding", binding, _LAST_BINDING)
        place = f"set {number}, binding {binding}"
        buffers = [job.buffers[index] for index in indices]
        if len({buffer.uniform for buffer in buffers}) > 1:
            raise HostError(place, "a binding cannot hold both uniform and storage buffers")
        limit = limits.maxUniformBufferRange if buffers[0].uniform else limits.maxStorageBufferRange
        at_most(f"the size of {place}", max(len(buffer.data) for buffer in buffers), limit)
    bound = Counter(buffer.uniform for buffer in job.buffers if buffer.binding is not None)
    at_most("the uniform buffer count", bound[True], limits.maxPerStageDescriptorUniformBuffers)
    at_most("the storage buffer count", bound[False], limits.maxPerStageDescriptorStorageBuffers)

    if job.addresses and not device.has_addresses:
        raise HostError(device.name, "the device has no buffer addresses")
    for address in job.addresses:
        if not all(i is None or 0 <= i < len(job.buffers) for i in (address.of, address.into)):
            raise HostError(str(address), "there is no such buffer")
        holder = job.push_constants if address.into is None else job.buffers[address.into].data
        if not 0 <= address.offset <= len(holder) - _ADDRESS_BYTES:
            raise HostError(str(address), f"an address does not fit there in {len(holder)} bytes")


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _span(address: Address) -> slice:
    return slice(address.offset, address.offset + _ADDRESS_BYTES)


def _descriptor_type(buffer: Buffer) -> int:
    uniform, storage = vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
    return int(uniform if buffer.uniform else storage)


def _upload(pipeline: Pipeline, buffer: Buffer, addressable: bool) -> tuple[Any, Any]:
    """Copy a buffer to the device. Returns its handle and a writable view of its memory."""
    device = pipeline.device
    data = _padded(buffer.data) or bytes(4)  # Vulkan has no empty buffers.
    usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    flags = None
    if addressable:
        usage |= _USAGE_DEVICE_ADDRESS
        flags = vk.VkMemoryAllocateFlagsInfo(flags=_ALLOCATE_DEVICE_ADDRESS)
    handle = pipeline.create("Buffer", size=len(data), usage=usage)
    needs = vk.vkGetBufferMemoryRequirements(device.handle, handle)
    request = vk.VkMemoryAllocateInfo(
        pNext=flags,
        allocationSize=needs.size,
        memoryTypeIndex=device.host_memory_type(needs.memoryTypeBits),
    )
    memory = vk.vkAllocateMemory(device.handle, request, None)
    pipeline.cleanup.callback(vk.vkFreeMemory, device.handle, memory, None)
    vk.vkBindBufferMemory(device.handle, handle, memory, 0)
    view = vk.vkMapMemory(device.handle, memory, 0, len(data), 0)
    view[:] = data
    return handle, view


def _address(device: Device, buffer: Any) -> bytes:
    request = vk.VkBufferDeviceAddressInfo(buffer=buffer)
    query = device.command("vkGetBufferDeviceAddressKHR")
    return int(query(device.handle, vk.ffi.addressof(request))).to_bytes(_ADDRESS_BYTES, "little")


def _bind(pipeline: Pipeline, job: Job, handles: Sequence[Any]) -> Any:
    """Allocate and fill the job's descriptor sets."""
    if not pipeline.set_layouts:
        return []
    device = pipeline.device
    counts = Counter(_descriptor_type(b) for b in job.buffers if b.binding is not None)
    sizes = [vk.VkDescriptorPoolSize(kind, count) for kind, count in counts.items()]
    pool = pipeline.create("DescriptorPool", maxSets=len(pipeline.set_layouts), pPoolSizes=sizes)
    request = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=pipeline.set_layouts)
    sets = vk.vkAllocateDescriptorSets(device.handle, request)
    for (number, binding), indices in job.descriptors().items():
        write = vk.VkWriteDescriptorSet(
            dstSet=sets[number],
            dstBinding=binding,
            descriptorCount=len(indices),
            descriptorType=_descriptor_type(job.buffers[indices[0]]),
            pBufferInfo=[vk.VkDescriptorBufferInfo(handles[i], 0, _WHOLE_SIZE) for i in indices],
        )
        vk.vkUpdateDescriptorSets(device.handle, 1, [write], 0, None)
    return sets


def _record(pipeline: Pipeline, job: Job, sets: Any, push_constants: bytearray) -> Any:
    device = pipeline.device
    pool = pipeline.create("CommandPool", queueFamilyIndex=device.family)
    request = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
    (commands,) = vk.vkAllocateCommandBuffers(device.handle, request)
    point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    vk.vkCmdBindPipeline(commands, point, pipeline.handle)
    if len(sets):
        vk.vkCmdBindDescriptorSets(commands, point, pipeline.layout, 0, len(sets), sets, 0, None)
    if push_constants:
        data = vk.ffi.from_buffer(push_constants)
        vk.vkCmdPushConstants(commands, pipeline.layout, _COMPUTE, 0, len(push_constants), data)
    vk.vkCmdDispatch(commands, *job.groups)
    # A fence alone does not make the shader's writes visible to the host.
    barrier = vk.VkMemoryBarrier(
        srcAccessMask=vk.VK_ACCESS_SHADER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_HOST_READ_BIT
    )
    shader, host = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_HOST_BIT
    vk.vkCmdPipelineBarrier(commands, shader, host, 0, 1, [barrier], 0, None, 0, None)
    vk.vkEndCommandBuffer(commands)
    return commands


def _submit(pipeline: Pipeline, commands: Any, timeout: float) -> None:
    device = pipeline.device
    fence = pipeline.create("Fence")
    batch = vk.VkSubmitInfo(pCommandBuffers=[commands])
    vk.vkQueueSubmit(device.queue, 1, [batch], fence)
    nanoseconds = int(min(max(timeout, 0.0) * 1e9, _WHOLE_SIZE))
    try:
        vk.vkWaitForFences(device.handle, 1, [fence], True, nanoseconds)
    except vk.VkTimeout:
        device.stuck = True
        raise HostError(device.name, f"the shader did not finish in {timeout:g} s") from None
