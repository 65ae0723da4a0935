#version 450
layout(binding = 0) buffer B { uvec2 u; int i, j; };
int scaled(int x, int by) { return x / by; }
void main() {
    uint carry;
    u = u / uvec2(u.y, 10u) + uaddCarry(u.x, u.y, carry) % carry;
    i = scaled(bitfieldExtract(i, j, 3), 7) % j;
}
