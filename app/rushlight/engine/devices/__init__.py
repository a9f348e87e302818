"""Which device runs a model, the check of the GPU, and the way back to the CPU."""
