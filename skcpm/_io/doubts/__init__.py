"""Notice a table that may not mean what it would be read as."""
