"""The distributed sparse Cholesky factorisation."""
