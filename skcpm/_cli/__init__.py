"""The ``skcpm`` command."""

from skcpm._cli.run import main

__all__ = ["main"]
