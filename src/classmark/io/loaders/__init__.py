"""Loaders: `Table` or Python objects to `Documents` and `Dataset`."""
