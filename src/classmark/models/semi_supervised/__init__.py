"""Learn from class names and unlabelled rows, as well as from labels."""
