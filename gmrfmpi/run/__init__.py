"""Whole jobs: the config's schema, fitting, drawing, and when to stop."""
