#version 450
// A quantised matrix-vector product: one layer of a network with 8-bit weights and activations.
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x = 64) in;

// A row's scale is the fixed-point number multiplier / 2^shift.
struct Row {
    int bias;
    int multiplier;
    uint8_t shift;
};

layout(std430, binding = 0) readonly buffer Weights { int8_t weights[]; };
layout(std430, binding = 1) readonly buffer Rows { Row rows[]; };
layout(std430, binding = 2) readonly buffer Input { int8_t x[]; };
layout(std430, binding = 3) writeonly buffer Output { int8_t y[]; };
layout(push_constant) uniform Size { uint row_count, column_count; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= row_count) return;
    int sum = rows[i].bias;
    for (uint j = 0; j < column_count; j++) {
        sum += int(weights[i * column_count + j]) * int(x[j]);
    }
    uint shift = rows[i].shift;
    int64_t scaled = (int64_t(sum) * rows[i].multiplier + (1l << shift >> 1)) >> shift;
    y[i] = int8_t(clamp(scaled, -128l, 127l));  // Four invocations write to each word.
}
