"""Terminal summaries and HTML reports."""
