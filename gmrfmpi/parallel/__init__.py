"""Communicators, rank groups and random streams."""
