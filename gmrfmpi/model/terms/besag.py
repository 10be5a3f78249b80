"""The intrinsic autoregression: p(x) ∝ exp(−c Σ (xᵢ − xⱼ)² / (2 sd²)) over pairs of neighbours.

Each connected component sums to zero, and has its own c, which makes the geometric mean of its variances
sd². With `scale: false`, c = 1. An island, which has no neighbours, is N(0, sd²).
"""

from typing import Literal

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gmrfmpi.arrays import Floats, Sparse
from gmrfmpi.field.gmrf import GMRF
from gmrfmpi.inputs.messages import listing
from gmrfmpi.inputs.settings import option
from gmrfmpi.model.blocks import Block, Scaled
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.model.terms.base import SCALING, ArealTerm
from gmrfmpi.parallel.assistance import with_everyone
from gmrfmpi.parallel.team import Team


class Besag(ArealTerm):
    model: Literal["besag"] = "besag"
    scale: bool = option(True, SCALING)

    def block(self, domain: Domain) -> Block:
        return intrinsic_block(domain, self.scale)


def intrinsic_block(domain: Domain, scale: bool) -> Block:
    return _on_graph(domain, scale) if domain.graph else _on_lattice(domain, scale)


def _on_lattice(domain: Domain, scale: bool) -> Block:
    """One component, whose variances have a closed form."""
    n = domain.size
    if n == 1:
        return Block([domain.identity()], Scaled(1))
    c = np.exp(np.log(Lattice.of_cells(domain.shape).intrinsic_variances()).mean()) if scale else 1.0
    total = sp.csr_array((np.ones(n), np.arange(n, dtype=np.int32), np.array([0, n], np.int32)), (1, n))
    return Block([c * domain.laplacian()], Scaled(n - 1), total, np.zeros(1, np.int64))


def variances_of(R: Sparse, null_space: Sparse) -> Floats:
    """The diagonal of R's pseudo-inverse. It is an error if R is not positive definite on the rest."""
    return with_everyone(_variances, (R, null_space))


def _variances(team: Team, given: tuple[Sparse, Sparse] | None) -> Floats:
    R, rows = given or (None, None)
    return GMRF(R, constraints=rows, comm=team).variances()


def _on_graph(domain: Domain, scale: bool) -> Block:
    laplacian = domain.laplacian().tocsr()
    _, component = connected_components(laplacian, directed=False)
    _, firsts, sizes = np.unique(component, return_index=True, return_counts=True)
    joined, islands = sizes > 1, sizes[component] == 1
    sums = sp.csr_array((np.ones(domain.size), (component, np.arange(domain.size))))[joined]
    R = laplacian + sp.diags_array(islands.astype(float))
    if scale:
        variances = variances_of(R, sums)
        R = sp.diags_array(np.exp(np.bincount(component, np.log(variances)) / sizes)[component]) @ R
    notes = []
    if np.count_nonzero(joined) > 1:
        notes.append(f"components of {listing(sorted(sizes[joined].tolist(), reverse=True))} areas each sum to zero.")
    if islands.any() and domain.graph:
        notes.append(
            f"areas with no neighbours are independent N(0, sd²): {listing(domain.graph.ids[islands].tolist())}."
        )
    return Block([sp.csr_array(R)], Scaled(domain.size - sums.shape[0]), sums, firsts[joined], notes=notes)
