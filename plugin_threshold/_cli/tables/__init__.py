"""Files of rows, read a chunk at a time and written again with more columns."""
