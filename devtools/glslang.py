"""glslang through its C interface.

The program spends a tenth of a second building its table of built-in functions on every run. The
library builds it once, and then compiles a small shader in about two milliseconds.
"""

import ctypes
import functools
from contextlib import ExitStack
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from devtools.programs import PREFIX, ToolError

# The numbers are from glslang_c_shader_types.h.
STAGES = {"vert": 0, "tesc": 1, "tese": 2, "geom": 3, "frag": 4, "comp": 5}
# Environment -> the minor versions of Vulkan and SPIR-V.
ENVIRONMENTS = {"vulkan1.0": (0, 0), "vulkan1.1": (1, 3), "vulkan1.2": (2, 5), "vulkan1.3": (3, 6)}
_GLSL = _VULKAN = _SPIRV = _NO_PROFILE = 1
_SPIRV_AND_VULKAN_RULES = 1 << 3 | 1 << 4
_AUTO_MAP_AND_RELAX = 1 << 0 | 1 << 1 | 1 << 2


class _Input(ctypes.Structure):
    _fields_ = (
        ("language", c_int),
        ("stage", c_int),
        ("client", c_int),
        ("client_version", c_int),
        ("target_language", c_int),
        ("target_language_version", c_int),
        ("code", c_char_p),
        ("default_version", c_int),
        ("default_profile", c_int),
        ("force_default_version_and_profile", c_int),
        ("forward_compatible", c_int),
        ("messages", c_int),
        ("resource", c_void_p),
        ("callbacks", c_void_p * 3),
        ("callbacks_ctx", c_void_p),
    )


@functools.cache
def _library():
    """The library, and its default resource limits."""
    try:
        library = ctypes.CDLL(str(PREFIX / "lib" / "libglslang.so"))
        limits = ctypes.CDLL(str(PREFIX / "lib" / "libglslang-default-resource-limits.so"))
    except OSError as error:
        raise ToolError(f"glslang: {error}") from error
    limits.glslang_default_resource.restype = c_void_p
    library.glslang_shader_create.restype = c_void_p
    library.glslang_shader_get_info_log.restype = c_char_p
    library.glslang_program_create.restype = c_void_p
    library.glslang_program_get_info_log.restype = c_char_p
    library.glslang_program_SPIRV_get_ptr.restype = c_void_p
    library.glslang_program_SPIRV_get_size.restype = c_size_t
    library.glslang_initialize_process()
    return library, limits.glslang_default_resource()


def compile_shader(source, stage, env, opengl_style=False):
    """Compile GLSL for Vulkan. `opengl_style` allows loose uniforms and missing locations."""
    library, limits = _library()
    vulkan_minor, spirv_minor = ENVIRONMENTS[env]
    request = _Input(
        language=_GLSL,
        stage=STAGES[stage],
        client=_VULKAN,
        client_version=1 << 22 | vulkan_minor << 12,
        target_language=_SPIRV,
        target_language_version=1 << 16 | spirv_minor << 8,
        code=source.encode(),
        default_version=100,
        default_profile=_NO_PROFILE,
        messages=_SPIRV_AND_VULKAN_RULES,
        resource=limits,
    )
    with ExitStack() as cleanup:
        shader = c_void_p(library.glslang_shader_create(ctypes.byref(request)))
        cleanup.callback(library.glslang_shader_delete, shader)
        if opengl_style:
            library.glslang_shader_set_options(shader, _AUTO_MAP_AND_RELAX)
        for step in (library.glslang_shader_preprocess, library.glslang_shader_parse):
            if not step(shader, ctypes.byref(request)):
                raise _refusal(library.glslang_shader_get_info_log(shader))

        program = c_void_p(library.glslang_program_create())
        cleanup.callback(library.glslang_program_delete, program)
        library.glslang_program_add_shader(program, shader)
        linked = library.glslang_program_link(program, request.messages)
        if not (linked and library.glslang_program_map_io(program)):
            raise _refusal(library.glslang_program_get_info_log(program))
        library.glslang_program_SPIRV_generate(program, request.stage)
        words = library.glslang_program_SPIRV_get_size(program)
        return ctypes.string_at(library.glslang_program_SPIRV_get_ptr(program), 4 * words)


def _refusal(log):
    return ToolError(f"glslang: {log.decode(errors='replace').strip()}")
