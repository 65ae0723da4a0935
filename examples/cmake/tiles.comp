#version 450
#extension GL_GOOGLE_include_directive : require
// Replaces each position by the number of its tile.
#include "tile.glsl"

layout(local_size_x = 64) in;
layout(std430, binding = 0) buffer Positions {
    uint positions[];
};

void main() {
    positions[gl_GlobalInvocationID.x] /= TILE_SIZE;
}
