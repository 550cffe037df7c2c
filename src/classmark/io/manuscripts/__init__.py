"""Text and header extraction from documents, in worker processes."""
