#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { Node next; uint16_t value; uint64_t address; };
layout(push_constant) uniform P { Node first; };
void main() { first.next.value = Node(first.address).value; }
