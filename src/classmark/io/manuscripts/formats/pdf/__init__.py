"""PDF parsing and OCR."""
