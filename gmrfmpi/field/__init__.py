"""The constrained Gaussian: draws, densities and conditioning."""
