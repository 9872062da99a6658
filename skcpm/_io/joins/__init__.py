"""Match a second table, of features, predictions or answers, to the ratings."""
