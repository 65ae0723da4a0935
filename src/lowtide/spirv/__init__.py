"""Reading and writing SPIR-V, and the map between its instructions and operations."""
