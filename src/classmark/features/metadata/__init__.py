"""Features besides the text: other columns, author history and Maslow need."""
