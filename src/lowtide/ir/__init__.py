"""SPIR-V modules in memory: instructions, types, layouts and control flow."""
