"""Splitters. Estimators use them too, so they sit below `skcpm.model_selection`."""
