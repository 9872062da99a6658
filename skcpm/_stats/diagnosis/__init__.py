"""Where a model's error is: what ``diagnose=True`` adds to a report."""
