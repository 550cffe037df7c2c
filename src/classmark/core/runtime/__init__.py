"""Files, caches, threads, executors, deadlines and optional dependencies."""
