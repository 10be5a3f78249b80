"""Latent Gaussian models: terms, families and priors, assembled into Q(θ) and A."""
