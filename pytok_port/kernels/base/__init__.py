"""Memory, tables and look-ups that all the other kernels use."""
