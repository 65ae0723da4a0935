#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int count = 4;
layout(constant_id = 2) const bool flag = true;
const ivec2 pair = ivec2(count / 2, flag ? 1 : 2);
layout(binding = 0) buffer B { int x; };
shared int table[count + 1];
void main() { x = table[x / pair.y] + int(gl_WorkGroupSize.x); }
