#version 450
// The 64-bit FNV-1a hash of each string, and its bucket in a hash table.
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x = 64) in;

struct Entry {
    uint64_t hash;
    uint64_t bucket;
};

layout(std430, binding = 0) readonly buffer Text { uint8_t text[]; };
layout(std430, binding = 1) readonly buffer Starts { uint starts[]; };  // And the last one's end.
layout(std430, binding = 2) readonly buffer Table { uint64_t buckets; };
layout(std430, binding = 3) writeonly buffer Entries { Entry entries[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= entries.length()) return;
    uint64_t hash = 0xcbf29ce484222325ul;
    for (uint at = starts[i]; at < starts[i + 1]; at++) {
        hash = (hash ^ text[at]) * 0x100000001b3ul;
    }
    entries[i] = Entry(hash, hash % buckets);
}
