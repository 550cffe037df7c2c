"""Label the fewest rows: choose the next ones, and estimate the resulting quality."""
