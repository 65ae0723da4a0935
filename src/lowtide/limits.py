"""The largest inputs that lowtide takes. `docs/limits.md` gives the reasons."""

# 500 times the largest of llama.cpp's shaders.
MAX_MODULE_BYTES = 64 << 20
# The largest preset has under 5 KiB.
MAX_PROFILE_BYTES = 1 << 20
# SPIR-V's universal limit, which binds the output too.
MAX_ID_BOUND = 4_194_303
# Another of them.
MAX_STRUCT_MEMBERS = 16_383
# Arrays and structs inside one another.
MAX_TYPE_DEPTH = 100
# Of a vector, or a matrix's columns. Vulkan's long vectors are sure to go this far.
MAX_COMPONENTS = 1024
# The scalars in all of a module's loads, stores and moves of aggregates that go piece by piece.
MAX_COPIED_SCALARS = 65_536
# An instruction's word count has 16 bits.
MAX_INSTRUCTION_WORDS = 0xFFFF
# For glslang or spirv-as on one source. Either takes well under a second on a real one.
MAX_COMPILE_SECONDS = 120
MAX_COMPILE_BYTES = 1 << 30
