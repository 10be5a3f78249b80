"""Refusing a model whose posterior is flat in some direction, or rises without end."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats, Floats2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import listing
from gmrfmpi.solver.cholesky import cholesky

COLLINEAR = 1e-10  # the least squared length of a unit combination of unit columns
SLACK = 1e-7

Named = Sequence[tuple[str, Sparse]]  # the effect on the observed rows of each direction, by its owner


def _side_by_side(parts: Named) -> tuple[Sparse, np.ndarray]:
    Z = sp.hstack([columns for _, columns in parts], format="csr")
    return Z, np.repeat([name for name, _ in parts], [columns.shape[1] for _, columns in parts])


def _culprits(owners: np.ndarray, direction: Floats) -> list[str]:
    return list(dict.fromkeys(owners[abs(direction) > 1e-3 * abs(direction).max()].tolist()))


def require_identified(parts: Named) -> None:
    """No combination of the directions may leave the predictor as it is."""
    Z, owners = _side_by_side(parts)
    Z = Z @ sp.diags_array(np.maximum(Z.power(2).sum(axis=0), 1e-20) ** -0.5)
    factor = cholesky(Z.T @ Z + COLLINEAR * sp.eye_array(owners.size))
    direction = np.random.default_rng(0).standard_normal(owners.size)
    for _ in range(4):  # inverse iteration
        direction = factor.solve(direction)
        direction /= np.linalg.norm(direction)
    if np.linalg.norm(Z @ direction) ** 2 < COLLINEAR:
        names = _culprits(owners, direction)
        cause = (
            f"{listing(names[:-1])} and {names[-1]} can cancel each other in every row with a response"
            if names[1:]
            else f"{names[0]} has a direction that neither its prior nor any row with a response constrains"
        )
        raise InputError(
            f"the model is not identified: {cause}. An `rw2` holds a free trend, a `seasonal` a free pattern, and an "
            "intrinsic term that does not sum to zero a free level, in each of its copies. Remove what is repeated, "
            "or add a constraint, such as `constraints: [trend]`."
        )


def require_unseparated(parts: Named, open_sides: Floats2) -> None:
    """No combination may move rows only to the sides on which their likelihood stays above zero.

    A linear program looks for one. It starts with no rows, and takes in those that its answer contradicts.
    """
    falls, rises = open_sides
    if not (falls ^ rises).any():
        return
    from scipy.optimize import linprog

    Z, owners = _side_by_side(parts)
    Z = Z @ sp.diags_array(1 / abs(Z).max(axis=0).toarray())
    gain, limits = Z.T @ (rises.astype(float) - falls), sp.vstack([Z[~rises], -Z[~falls]], format="csr")
    direction, taken = np.sign(gain), np.empty(0, np.int64)
    while gain @ direction > 100 * SLACK:
        excess = limits @ direction
        excess[taken] = 0.0
        if not (broken := np.flatnonzero(excess > SLACK)).size:
            raise InputError(
                f"the data are separated: {listing(_culprits(owners, direction))} can grow without end and fit "
                f"{np.count_nonzero(abs(Z @ direction) > SLACK):,} rows ever better, so with a flat prior there is no "
                "posterior. Give a fixed effect a normal or the default prior, or constrain a term's free directions."
            )
        taken = np.append(taken, broken[:: 1 + broken.size // (200 + 4 * owners.size)])
        direction = linprog(-gain, limits[taken], np.zeros(taken.size), bounds=(-1, 1)).x
