"""Integrated nested Laplace approximations: designs over θ, and strategies for the latent marginals."""
