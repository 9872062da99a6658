"""The Displays that a report's page draws. :mod:`skcpm.plot` makes them public."""
