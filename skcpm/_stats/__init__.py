"""Numbers only: cells, the jackknife, the measures, and their differences."""
