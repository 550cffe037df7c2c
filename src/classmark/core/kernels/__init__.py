"""Numba kernels. They share one directory, whose sources are the compilation cache key."""
