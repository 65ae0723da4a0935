#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(binding = 0) buffer B { int64_t a; int64_t b[]; };
void main() {
    int64_t sum = 0;
    for (int n = 0; n < b.length(); n++) sum += b[n] << a;
    switch (int(sum)) {
    case -2: a = sum > 3 ? sum : a;
    }
}
