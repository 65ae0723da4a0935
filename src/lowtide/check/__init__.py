"""`lowtide check`: runs a compute shader before and after lowering, and compares its buffers.

The original is no oracle: Vulkan leaves some of its results undefined, and others approximate.
So where the two differ, a *probe* is run. It is the original, changed to take each liberty that
Vulkan allows in a way that a seed decides. A difference counts only if no probe accounts for it.
"""
