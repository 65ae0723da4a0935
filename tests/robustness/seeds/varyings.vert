#version 450
layout(location = 0) in vec4 position;
layout(location = 0) out Block { dvec3 far; float near; } block;
layout(location = 4) out double list[2];
void main() {
    gl_Position = position;
    block.far = dvec3(1.0lf);
    list[gl_VertexIndex] = block.far.y;
}
