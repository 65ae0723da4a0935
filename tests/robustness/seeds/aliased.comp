#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(binding = 0) readonly buffer Bytes { uint8_t bytes[]; };
layout(binding = 0) readonly buffer Vectors { vec4 vectors[]; };
layout(binding = 1) writeonly buffer Out { float x; layout(offset = 32) vec2 y; };
void get(out uint8_t value[2]) { value = uint8_t[](bytes[1], uint8_t(3)); }
void main() {
    uint8_t pair[2];
    get(pair);
    y = vectors[pair[0]].xy;
}
