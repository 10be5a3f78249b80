"""Inference: a state in, a state out."""
