"""Each format renders a `Document` in one module."""
