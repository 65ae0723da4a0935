#version 450
layout(binding = 0) buffer B { dvec2 d; uvec2 words; float f; };
void main() {
    words = unpackDouble2x32(abs(d.x));
    f = float(min(d.y, 1.5lf));
}
