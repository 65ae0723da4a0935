"""Finds Vulkan devices, and opens one with every feature that a compute shader can ask for."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from lowtide.errors import HostError

try:
    import vulkan as vk
except ImportError as error:
    raise HostError("Vulkan", "running shaders needs `pip install 'lowtide[check]'`") from error
except OSError as error:
    raise HostError("Vulkan", "the loader (libvulkan) is not installed") from error

__all__ = ["Device", "DeviceInfo", "list_devices", "open_device", "reporting", "vk"]

_NEWEST_VERSION = (1, 4)
_ADDRESSES = "VK_KHR_buffer_device_address"


def _features(name: str) -> int:
    return int(getattr(vk, f"VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_{name}"))


# Extension -> the sType of its feature structure, or None if it has none. Drivers go on listing
# an extension after it joins the core, so one table serves every version.
_EXTENSIONS: dict[str, int | None] = {
    "VK_AMD_shader_trinary_minmax": None,
    "VK_EXT_descriptor_indexing": _features("DESCRIPTOR_INDEXING_FEATURES"),
    "VK_EXT_robustness2": _features("ROBUSTNESS_2_FEATURES_EXT"),
    "VK_EXT_scalar_block_layout": _features("SCALAR_BLOCK_LAYOUT_FEATURES"),
    "VK_EXT_shader_atomic_float": _features("SHADER_ATOMIC_FLOAT_FEATURES_EXT"),
    "VK_EXT_shader_atomic_float2": _features("SHADER_ATOMIC_FLOAT_2_FEATURES_EXT"),
    "VK_EXT_shader_subgroup_ballot": None,
    "VK_EXT_shader_subgroup_vote": None,
    "VK_EXT_subgroup_size_control": _features("SUBGROUP_SIZE_CONTROL_FEATURES"),
    "VK_KHR_16bit_storage": _features("16BIT_STORAGE_FEATURES"),
    "VK_KHR_8bit_storage": _features("8BIT_STORAGE_FEATURES"),
    _ADDRESSES: _features("BUFFER_DEVICE_ADDRESS_FEATURES"),
    "VK_KHR_cooperative_matrix": _features("COOPERATIVE_MATRIX_FEATURES_KHR"),
    "VK_KHR_maintenance4": _features("MAINTENANCE_4_FEATURES"),
    "VK_KHR_pipeline_executable_properties": _features(
        "PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR"
    ),
    "VK_KHR_shader_atomic_int64": _features("SHADER_ATOMIC_INT64_FEATURES"),
    "VK_KHR_shader_clock": _features("SHADER_CLOCK_FEATURES_KHR"),
    "VK_KHR_shader_float16_int8": _features("SHADER_FLOAT16_INT8_FEATURES"),
    "VK_KHR_shader_float_controls": None,
    "VK_KHR_shader_integer_dot_product": _features("SHADER_INTEGER_DOT_PRODUCT_FEATURES"),
    "VK_KHR_shader_non_semantic_info": None,
    "VK_KHR_shader_subgroup_extended_types": _features("SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES"),
    "VK_KHR_spirv_1_4": None,
    "VK_KHR_uniform_buffer_standard_layout": _features("UNIFORM_BUFFER_STANDARD_LAYOUT_FEATURES"),
    "VK_KHR_variable_pointers": _features("VARIABLE_POINTERS_FEATURES"),
    "VK_KHR_vulkan_memory_model": _features("VULKAN_MEMORY_MODEL_FEATURES"),
    "VK_KHR_workgroup_memory_explicit_layout": _features(
        "WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR"
    ),
    "VK_KHR_zero_initialize_workgroup_memory": _features(
        "ZERO_INITIALIZE_WORKGROUP_MEMORY_FEATURES"
    ),
    # Newer than the `vulkan` package. An sType is 10^9 + 1000 * (the extension's number - 1).
    "VK_KHR_shader_float_controls2": 1_000_528_000,
    "VK_KHR_maintenance8": 1_000_574_000,
}
# A feature structure is a header and some booleans; the largest, the core's, has 55 of them.
_FEATURE_BYTES = 256

_KINDS = {
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: "discrete GPU",
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: "integrated GPU",
    vk.VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: "virtual GPU",
    vk.VK_PHYSICAL_DEVICE_TYPE_CPU: "CPU",
    vk.VK_PHYSICAL_DEVICE_TYPE_OTHER: "other",
}  # In order of preference.


@contextlib.contextmanager
def reporting(place: str, cause: str) -> Iterator[None]:
    """Turn a failed Vulkan call into a HostError."""
    try:
        yield
    except (vk.VkError, vk.VkException) as error:
        raise HostError(place, f"{cause} ({type(error).__name__})") from error
    except KeyError as error:  # How the `vulkan` package reports a result that it does not know.
        raise HostError(place, f"{cause} (VkResult {error})") from error


@dataclass(frozen=True)
class DeviceInfo:
    """A physical device, as the user chooses it."""

    index: int
    name: str
    kind: str
    version: tuple[int, int]
    handle: Any = field(repr=False, compare=False)


class Device:
    """A logical device with one compute queue. It lives until the process ends."""

    def __init__(self, info: DeviceInfo, robust: bool) -> None:
        self.info = info
        self.name = info.name
        # Set when a shader outlasts its time: Vulkan cannot cancel it, so the queue stays blocked.
        self.stuck = False
        self._properties = vk.vkGetPhysicalDeviceProperties(info.handle)  # Owns `limits`.
        self.limits = self._properties.limits
        offered = vk.vkEnumerateDeviceExtensionProperties(info.handle, None)
        self.extensions = sorted(_EXTENSIONS.keys() & {e.extensionName for e in offered})
        self.family = self._compute_family()

        wanted = {name: _EXTENSIONS[name] for name in self.extensions}
        if not robust:
            wanted.pop("VK_EXT_robustness2", None)
        chain = _query_features(info.handle, wanted)
        core = vk.ffi.cast("VkPhysicalDeviceFeatures2*", chain["core"])
        core.features.robustBufferAccess &= robust
        self.has_addresses = _ADDRESSES in chain and bool(
            vk.ffi.cast(
                "VkPhysicalDeviceBufferDeviceAddressFeatures*", chain[_ADDRESSES]
            ).bufferDeviceAddress
        )
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self.family, pQueuePriorities=[1.0])
        request = vk.VkDeviceCreateInfo(
            pNext=core, pQueueCreateInfos=[queue], ppEnabledExtensionNames=self.extensions
        )
        self.handle = vk.vkCreateDevice(info.handle, request, None)
        self.queue = vk.vkGetDeviceQueue(self.handle, self.family, 0)

    def _compute_family(self) -> int:
        for index, family in enumerate(
            vk.vkGetPhysicalDeviceQueueFamilyProperties(self.info.handle)
        ):
            if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT:
                return index
        raise HostError(self.name, "the device cannot run compute shaders")

    def host_memory_type(self, allowed: int) -> int:
        """A memory type in the bit mask `allowed` that the host can map without flushing."""
        flags = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        memory = vk.vkGetPhysicalDeviceMemoryProperties(self.info.handle)
        for index in range(memory.memoryTypeCount):
            if allowed >> index & 1 and memory.memoryTypes[index].propertyFlags & flags == flags:
                return index
        raise HostError(self.name, "the device has no memory that the host can map")

    def command(self, name: str) -> Any:
        """An extension's command, as a raw C function."""
        address = vk.lib.vkGetDeviceProcAddr(self.handle, name.encode())
        if not address:
            raise HostError(self.name, f"the driver has no {name}")
        return vk.ffi.cast(f"PFN_{name}", address)


def _query_features(physical: Any, extensions: Mapping[str, int | None]) -> dict[str, Any]:
    """A pNext chain headed by "core" and filled with what the device offers."""
    chain = {}
    following = vk.ffi.NULL
    for name, structure_type in {**extensions, "core": _features("FEATURES_2")}.items():
        if structure_type is not None:
            chain[name] = vk.ffi.new("uint64_t[]", _FEATURE_BYTES // 8)
            header = vk.ffi.cast("VkBaseOutStructure*", chain[name])
            header.sType, header.pNext = structure_type, following
            following = header
    head = vk.ffi.cast("VkPhysicalDeviceFeatures2*", following)
    vk.vkGetPhysicalDeviceFeatures2(physical, head)
    return chain


@functools.cache
def list_devices() -> tuple[DeviceInfo, ...]:
    """The devices that have Vulkan 1.1 or later, in the loader's order."""
    version = vk.VK_MAKE_VERSION(*_NEWEST_VERSION, 0)
    application = vk.VkApplicationInfo(pApplicationName="lowtide", apiVersion=version)
    with reporting("Vulkan", "no driver could be started"):
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
        handles = list(vk.vkEnumeratePhysicalDevices(instance))
    found: list[DeviceInfo] = []
    for handle in handles:
        properties = vk.vkGetPhysicalDeviceProperties(handle)
        api = vk.VK_VERSION_MAJOR(properties.apiVersion), vk.VK_VERSION_MINOR(properties.apiVersion)
        if api >= (1, 1):
            kind = _KINDS[properties.deviceType]
            found.append(DeviceInfo(len(found), properties.deviceName, kind, api, handle))
    return tuple(found)


def open_device(choice: int | str | None = None, *, robust: bool = True) -> Device:
    """Open a device by its index or part of its name; by default the most capable kind.

    With `robust`, a shader's out-of-bounds accesses stay inside its buffers.
    """
    devices = list_devices()
    if not devices:
        raise HostError("Vulkan", "there is no device with Vulkan 1.1 or later")
    if choice is None:
        preference = list(_KINDS.values())
        matches = sorted(devices, key=lambda device: preference.index(device.kind))
    else:
        wanted = str(choice).casefold()
        if wanted.isdecimal():
            matches = [device for device in devices if str(device.index) == wanted]
        else:
            matches = [device for device in devices if wanted in device.name.casefold()]
    if not matches:
        names = "; ".join(f"{device.index}: {device.name}" for device in devices)
        raise HostError("Vulkan", f"no device matches {choice!r}. The devices are {names}")
    return _open(matches[0], robust)


@functools.cache
def _open(info: DeviceInfo, robust: bool) -> Device:
    with reporting(info.name, "the device could not be opened"):
        return Device(info, robust)


if hasattr(os, "register_at_fork"):  # A forked child has none of the driver's threads.
    os.register_at_fork(after_in_child=list_devices.cache_clear)
    os.register_at_fork(after_in_child=_open.cache_clear)
