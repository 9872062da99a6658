"""The one path behind every report: `read_study`, then `analyse`, gives `Results`."""
