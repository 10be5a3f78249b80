"""The whitened sampler."""
