#version 450
layout(std140, binding = 0) uniform U { layout(row_major) dmat2 m; dvec3 v; float f; };
layout(binding = 1) buffer B { dmat2 result; int at; };
void main() {
    result = transpose(m);
    result[at] = -v.zx;
    result[1][at] = v[at];
}
