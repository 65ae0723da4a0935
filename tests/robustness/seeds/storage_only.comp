#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(binding = 0) buffer B { f16vec2 h; uint16_t u[]; };
layout(push_constant) uniform P { float16_t scale; uint at; };
void main() {
    h = f16vec2(vec2(h) * float(scale));
    u[at] = uint16_t(at);
}
