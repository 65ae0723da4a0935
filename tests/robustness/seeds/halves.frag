#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(location = 0) in f16vec2 h;
layout(location = 1) flat in int16_t n[2];
layout(location = 0) out f16vec2 colour;
void main() { colour = n[1] < 0s ? -h.yx : sin(h); }
