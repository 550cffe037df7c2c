"""A labelling project on disk: its input, its history and the resulting labels."""
