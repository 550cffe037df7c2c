"""Header extraction: blocks to title, authors, abstract and keywords."""
