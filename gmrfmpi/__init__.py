"""Exact Bayesian inference for Gaussian Markov random fields."""
