"""Draws that need only solves: if Q = BᵀB and z is standard normal, x = Q⁻¹Bᵀz has covariance Q⁻¹.

A diagonally dominant Q has a sparse B, with a row for each link and one for each node:
xᵀQx = Σ |Qᵢⱼ| (xᵢ ± xⱼ)² + Σ surplusᵢ xᵢ², where surplusᵢ = Qᵢᵢ − Σ |Qᵢⱼ|. If Q = K², then B = K and x = K⁻¹z.

An intrinsic field is tied to zero at one node of each component. That leaves the law of its contrasts as it
was, so removing each component's mean gives a draw that sums to zero.
"""

from typing import Any, NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Ints, Nodes, Sparse
from gmrfmpi.parallel.streams import Stream
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.petsc_solver import PetscSolver
from gmrfmpi.solver.row_blocks import RowBlock, block_ends, own_block
from gmrfmpi.solver.stencil import Stencil


class Summand(NamedTuple):
    """One of the independent fields whose sum is drawn."""

    matrix: Sparse | Stencil  # Q, or K; diagonally dominant
    squared: bool  # the matrix is K, and Q its square
    sums: Sparse  # a row of ones on each component whose constant is a null direction
    pins: Ints  # a node in each of those


class _Noise(NamedTuple):
    """A rank's rows of Bᵀ, whose columns are the counters of a stream."""

    starts: Ints
    counters: Nodes
    weights: Floats

    @classmethod
    def white(cls, block: RowBlock) -> "_Noise":
        places = np.arange(block.rows.shape[0])
        return cls(places, (places + block.first).astype(np.int32), np.ones(places.size))

    @classmethod
    def on_links(cls, block: RowBlock) -> "_Noise":
        rows, i = block.rows, block.entry_rows
        weights = abs(rows.data)
        weights[rows.indices == i] = np.maximum(surplus(rows, block.first), 0.0)  # rounding may take it below
        np.sqrt(weights, out=weights)
        np.negative(weights, out=weights, where=(rows.indices < i) & (rows.data < 0))
        return cls(rows.indptr[:-1], block.pairs, weights)

    def drawn(self, stream: Stream, number: int) -> Floats:
        terms = stream.normals(number, self.counters)
        return np.add.reduceat(np.multiply(terms, self.weights, out=terms), self.starts)


def surplus(rows: Sparse, first: int = 0) -> Floats:
    """By how much each diagonal entry exceeds the rest of its row. The rows start at `first`."""
    return 2 * rows.diagonal(first) - abs(rows).sum(axis=1)


class _SummandShare:
    def __init__(self, team: Team, summand: Any, direct: bool) -> None:
        """`summand` is on the root."""
        block = own_block(team, summand and summand.matrix)
        squared, pins = team.broadcast(summand and (summand.squared, summand.pins))
        rows, ends = block.rows, block_ends(block.rows.shape[1], team.size)
        if pins.size:
            rows.data[(rows.indices == block.entry_rows) & np.isin(rows.indices, pins)] *= 2
        self._team, self._sums = team, team.scatter(lambda rank: summand.sums[:, ends[rank] : ends[rank + 1]])
        self._sizes = team.sum(self._sums.sum(axis=1))
        self._noise = _Noise.white(block) if squared else _Noise.on_links(block)
        self.solver = PetscSolver(team, rows, direct, energy_norm=not squared)  # either way, the error in Q's norm

    def draw(self, stream: Stream, number: int) -> Floats:
        x = self.solver.solve(self._noise.drawn(stream, number))
        return x - self._sums.T @ (self._team.sum(self._sums @ x) / self._sizes)


class PerturbedShare:
    """One rank's run of consecutive nodes. Every method is collective."""

    def __init__(self, team: Team, summands: list[Summand], direct: bool) -> None:
        """`summands` are on the root."""
        self.team = team
        count, self.size = team.broadcast((len(summands), summands[0].matrix.shape[0]) if team.is_root else (0, 0))
        self._first, self._stop = block_ends(self.size, team.size)[team.rank : team.rank + 2].tolist()
        self._shares = [_SummandShare(team, summands[k] if team.is_root else None, direct) for k in range(count)]

    def draws(self, seed: int, numbers: range) -> Floats2:
        batch = np.zeros((len(numbers), self._stop - self._first))
        for k, share in enumerate(self._shares):
            stream = Stream(seed, k)
            for number, row in zip(numbers, batch, strict=True):
                row += share.draw(stream, number)
        return batch

    def slab(self, batch: Floats2, start: int, stop: int) -> Floats2 | None:
        """The nodes from `start` to `stop`, on the root."""
        parts = self.team.gather(batch[:, max(start - self._first, 0) : max(stop - self._first, 0)].copy())
        return np.hstack(parts) if self.team.is_root else None

    def record(self) -> dict[str, Any]:
        return {"solvers": [share.solver.record() for share in self._shares]}
