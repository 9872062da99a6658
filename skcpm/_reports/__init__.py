"""The kinds of report, their sentences, and how they are shown and stored."""
