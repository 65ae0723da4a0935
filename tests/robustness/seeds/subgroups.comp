#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(binding = 0) buffer B { u64vec2 wide; int16_t narrow; uint count; } b[2];
void main() {
    b[0].wide = subgroupShuffle(b[1].wide, atomicAdd(b[0].count, 1u));
    b[1].narrow = subgroupMin(b[0].narrow);
}
