#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
struct Item { float16_t scale; u8vec2 pair; int8_t rest[3]; };
layout(binding = 0) buffer B { uint at; Item items[]; };
shared Item kept;
void main() {
    kept = items[at];
    items[1].rest[at] = int8_t(kept.pair.y) + int8_t(kept.scale);
    items[0] = kept;
}
