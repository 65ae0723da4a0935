"""The back end for ir3, the instruction set of Adreno GPUs."""
