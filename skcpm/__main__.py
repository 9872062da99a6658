"""Run the command as ``python -m skcpm``."""

import sys

from skcpm._cli import main

if __name__ == "__main__":
    sys.exit(main())
