"""Model families, each imported on first use through the registry."""
