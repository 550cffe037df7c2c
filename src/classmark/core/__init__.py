"""Data types, text processing, compiled kernels, execution and errors."""
