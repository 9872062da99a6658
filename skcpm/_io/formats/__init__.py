"""Turn the bytes of each kind of file into a table."""
