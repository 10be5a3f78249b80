"""Summaries, diagnostics, files and plots."""
