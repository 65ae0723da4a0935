#version 450
// Turns flat indices into coordinates, on a GPU that may have no integer division.

layout(local_size_x = 64) in;

layout(std430, binding = 0) readonly buffer Grid {
    uint width;
    uint indices[];
};
layout(std430, binding = 1) writeonly buffer Cells {
    uvec4 cells[];
};

void main() {
    uint i = gl_GlobalInvocationID.x;
    uint index = indices[i];
    uint row = index / width;     // These two share one division,
    uint column = index % width;
    uint tile = column / 10u;     // and a constant divisor needs only a multiply and a shift.
    cells[i] = uvec4(column, row, tile, 0u);
}
