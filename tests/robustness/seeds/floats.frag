#version 450
#extension GL_AMD_shader_trinary_minmax : require
layout(location = 0) in vec2 v;
layout(location = 0) out vec4 colour;
void main() {
    int exponent;
    float fraction = frexp(v.x, exponent);
    colour.xy = mod(v, mid3(v.y, 0.0, 1.0)) + unpackHalf2x16(packHalf2x16(v));
    colour.z = ldexp(clamp(fraction, 0.0, 1.0), exponent) + 1.0 / v.x;
}
