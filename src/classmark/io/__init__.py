"""Read files and Python objects into tables and datasets, and write results."""
