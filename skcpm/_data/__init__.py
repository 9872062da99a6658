"""The data model: tables, ids, labels and the cells that ratings fall into."""
