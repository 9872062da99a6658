"""Turn a table into ratings, by the roles of its columns and the way they are laid out."""
