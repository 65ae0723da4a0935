"""Rewrites piglit's shader tests as compute shaders.

A test draws once for each set of uniforms, and its fragment shader turns green if it agrees with
the answer in them. Here each draw is one invocation: it reads its uniforms from a record at
binding 0 and writes its colour to binding 1.
"""

import re

import numpy as np

WORKGROUP = 64

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PREAMBLE = re.compile(r"^[ \t]*#[ \t]*(version|extension)\b.*$", re.MULTILINE)
_UNIFORM = re.compile(r"\buniform\s+(?:(?:low|medium|high)p\s+)?(\w+)\s+(\w+(?:\s*,\s*\w+)*)\s*;")
_OUTPUT = re.compile(r"^[ \t]*out\s+vec4\s+(\w+)\s*;", re.MULTILINE)
_SHAPED = re.compile(r"(\w*?)(?:vec(\d)|mat(\d)(?:x(\d))?)")
# A scalar type and its vectors' prefix -> how a component lies in a buffer.
_COMPONENTS = {
    name: np.dtype(code)
    for names, code in {
        ("float", ""): "<f4",
        ("double", "d"): "<f8",
        ("int", "i"): "<i4",
        ("uint", "u", "bool", "b"): "<u4",
        ("int64_t", "i64"): "<i8",
        ("uint64_t", "u64"): "<u8",
    }.items()
    for name in names
}


class UnsuitableError(Exception):
    """The test needs more of OpenGL than uniforms and one colour."""


def _section(test, title):
    found = re.search(rf"^\[{title}\]\s*?\n(.*?)(?=^\[[a-z ]+\]|\Z)", test, re.M | re.S)
    if not found:
        raise UnsuitableError(f"no [{title}]")
    return found[1]


def _modernise(shader):
    """(a GLSL 4.50 preamble with the shader's extensions, the rest of the shader)."""
    code = _COMMENT.sub(" ", shader)
    extensions = [line[0] for line in _PREAMBLE.finditer(code) if line[1] == "extension"]
    return "\n".join(["#version 450", *extensions]), _PREAMBLE.sub("", code)


def graphics_source(test, stage):
    """The test's own vertex or fragment shader, in GLSL 4.50 with loose uniforms."""
    is_vertex = stage == "vert"
    preamble, code = _modernise(_section(test, "vertex shader" if is_vertex else "fragment shader"))
    renames = {"attribute": "in", "varying": "out" if is_vertex else "in"}
    for removed, direction in {"gl_Vertex": "in", "gl_FragColor": "out"}.items():
        if removed in code:
            renames[removed] = removed.replace("gl_", "piglit")
            preamble += f"\n{direction} vec4 {renames[removed]};"
    return preamble + "\n" + re.sub(r"\w+", lambda word: renames.get(word[0], word[0]), code)


def compute_test(test):
    """(compute shader, one record of uniforms per draw, one expected colour per draw).

    An expected alpha is NaN where the test looks only at red, green and blue.
    """
    preamble, code = _modernise(_section(test, "fragment shader"))
    uniforms = {
        name.strip(): glsl for glsl, names in _UNIFORM.findall(code) for name in names.split(",")
    }
    output = _OUTPUT.search(code)
    code = _OUTPUT.sub("", _UNIFORM.sub("", code))
    if re.search(r"^\s*(flat|in|out|varying|uniform)\s.*;|\bgl_Frag(?!Color)", code, re.M):
        raise UnsuitableError("the shader has other inputs or outputs")
    colour = output[1] if output else "piglitColour"
    code = re.sub(r"\bmain\b", "piglitMain", code.replace("gl_FragColor", colour))

    members = uniforms or {"piglitUnused": "uint"}
    declarations = "\n".join(f"{glsl} {name};" for name, glsl in members.items())
    loads = "\n".join(
        f"{glsl} {name} = piglitRecords[gl_GlobalInvocationID.x].{name};"
        for name, glsl in members.items()
    )
    source = f"""{preamble}
        layout(local_size_x = {WORKGROUP}) in;
        struct PiglitRecord {{ {declarations} }};
        layout(std430, binding = 0) readonly buffer PiglitIn {{ PiglitRecord piglitRecords[]; }};
        layout(std430, binding = 1) buffer PiglitOut {{ vec4 piglitColours[]; }};
        vec4 {colour};
        {loads}
        {code}
        void main() {{
            piglitMain();
            piglitColours[gl_GlobalInvocationID.x] = {colour};
        }}"""
    return source, *_draws(_section(test, "test"), members)


def _shape(glsl):
    """(component type, columns, rows)."""
    prefix, columns, rows = glsl, 1, 1
    if shaped := _SHAPED.fullmatch(glsl):
        prefix, length, width, height = shaped.groups()
        columns, rows = int(width or 1), int(length or height or width)
    if prefix not in _COMPONENTS:
        raise UnsuitableError(f"a uniform has type {glsl}")
    return _COMPONENTS[prefix], columns, rows


def _record_type(members):
    """A std430 structure. Each field is columns by rows; a matrix's short columns are padded."""
    formats, offsets, end, widest = [], [], 0, 1
    for glsl in members.values():
        component, columns, rows = _shape(glsl)
        aligned_rows = rows + (rows == 3)
        alignment = component.itemsize * aligned_rows
        formats.append(np.dtype((component, (columns, aligned_rows if columns > 1 else rows))))
        offsets.append(end + -end % alignment)
        end, widest = offsets[-1] + formats[-1].itemsize, max(widest, alignment)
    size = end + -end % widest
    return np.dtype({"names": [*members], "formats": formats, "offsets": offsets, "itemsize": size})


def _bits(word, component):
    """A number in a test script, as the bits of a component."""
    if "0x" in word.lower():  # Hexadecimal gives the bits themselves, of floats too.
        value = int(re.match(r"-?0x[0-9a-f]+", word.lower())[0], 16)
    elif component.kind == "f":
        with np.errstate(over="ignore"):
            number = component.type(re.sub(r"(?i)(?<=[\d.])l?f?$", "", word))
        value = int.from_bytes(number.tobytes(), "little")
    else:
        value = int(re.match(r"[-+]?\d+", word)[0])
    return value % 2 ** (8 * component.itemsize)


def _draws(script, members):
    layout = _record_type(members)
    current = np.zeros(1, layout)
    records, colours = [], []
    for line in script.splitlines():
        words = re.findall(r"[^\s(),;]+", line.partition("#")[0])
        match words:
            case ["uniform", _, name, *values] if name in members:
                component, columns, rows = _shape(members[name])
                bits = [_bits(word, component) for word in values[: columns * rows]]
                raw = np.array(bits, f"<u{component.itemsize}").view(component)
                current[name][0, :, :rows] = raw.reshape(columns, rows)
            case ["draw", *_]:
                records.append(current.tobytes())
            case ["probe", *_] | ["relative", "probe", *_]:
                colour = words[-4:] if "rgba" in words else [*words[-3:], "nan"]
                colours.append([float(channel) for channel in colour])
    if len({str(colour) for colour in colours}) == 1:  # Often one probe covers all the draws.
        colours = [colours[0]] * len(records)
    if not records or len(records) != len(colours):
        raise UnsuitableError("the probes cannot be matched with the draws")
    return np.frombuffer(b"".join(records), layout), np.array(colours, np.float32)
