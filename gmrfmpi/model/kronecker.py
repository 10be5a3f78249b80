"""Copies of a block that are linked by another: Q = T ⊗ Q₀, with both blocks' constraints in every copy of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats2, Sparse
from gmrfmpi.field.constraints import Equations, independent
from gmrfmpi.model.blocks import Block, Law, Logdet

PREFIX = "group_"


@dataclass(frozen=True)
class Product(Law):
    """The outer law has sd 1, and its other parameters' `keys` have a prefix."""

    outer: Law
    inner: Law
    ranks: tuple[int, int]
    keys: tuple[str, ...]

    def _split(self, values: dict[str, float]) -> tuple[dict[str, float], dict[str, float]]:
        inner = dict(values)
        return {"sd": 1.0, **{key: inner.pop(PREFIX + key) for key in self.keys}}, inner

    def weights(self, **parameters: float) -> Sequence[float]:
        outer, inner = self._split(parameters)
        return [a * b for a in self.outer.weights(**outer) for b in self.inner.weights(**inner)]

    def log_normaliser(self, logdet: Logdet, **parameters: float) -> float:
        outer, inner = self._split(parameters)
        own, linking = self.inner.log_normaliser(logdet, **inner), self.outer.log_normaliser(None, **outer)
        return self.ranks[0] * own + self.ranks[1] * linking

    def joined(self, values: dict[str, float]) -> dict[str, float]:
        return values | self.inner.joined(self._split(values)[1])


def product(outer: Block, inner: Block, keys: tuple[str, ...] = ()) -> Block:
    """At most one of them may have constraints."""

    def kron(a: Sparse, b: Sparse) -> Sparse:
        return sp.csr_array(sp.kron(a.tocsr(), b.tocsr(), format="coo"))

    def stacked(*pairs: tuple[Sparse, Sparse]) -> Sparse:
        return sp.vstack([kron(*pair) for pair in pairs], format="csr") if pairs else None

    flats = [(outer.flat, orthogonal_basis(inner.constraints).T)] if outer.flat.shape[0] else []
    flats += [(orthogonal_basis(outer.closed().constraints).T, inner.flat)] if inner.flat.shape[0] else []
    pinned = np.zeros((outer.size, inner.size), bool)
    pinned[outer.pins] = pinned[:, inner.pins] = True
    return Block(
        pieces=[kron(a, b) for a in outer.pieces for b in inner.pieces],
        law=Product(outer.law, inner.law, (outer.rank, inner.rank), keys),
        constraints=stacked(
            (sp.eye_array(outer.size), inner.constraints), (outer.constraints, sp.eye_array(inner.size))
        ),
        pins=np.flatnonzero(pinned),
        flat=stacked(*flats),
        readout=kron(outer.levels(), inner.levels()),
        determinant=inner.determinant,
        notes=[*inner.notes, *outer.notes],
    )


def eliminated(block: Block) -> Block:
    """The same field in a basis that meets its constraints, so that a copy of it adds none."""
    B = orthogonal_basis(block.constraints)

    def turned(piece: Sparse) -> Sparse:
        entries = sp.tril(B.T @ piece.tocsr() @ B, format="coo")
        sizes = (abs(B).T @ abs(piece.tocsr()) @ abs(B))[entries.row, entries.col] if entries.nnz else 0.0
        entries.data[abs(entries.data) < 1e-14 * sizes] = 0.0
        return sp.csr_array(entries + sp.tril(entries, -1).T)

    flat = sp.csr_array(block.flat @ B)
    pins = independent(Equations(flat, np.zeros(flat.shape[0]))).pins
    pieces = list(map(turned, block.pieces))
    return replace(block, pieces=pieces, constraints=None, pins=pins, flat=flat, readout=block.levels() @ B, cells=None)


def orthogonal_basis(rows: Sparse) -> Sparse:
    """Orthonormal columns that span all that is orthogonal to some independent rows.

    As with wavelets, most are short: each run of nodes hands on only the few combinations that the rows can see.
    """
    size = rows.shape[1]
    if not rows.shape[0]:
        return sp.eye_array(size, format="csr")
    C, found = np.linalg.qr(rows.toarray().T)[0].T, list[tuple[int, Floats2]]()

    def seen(start: int, stop: int) -> Floats2:
        vectors = np.ones((1, 1))
        if stop - start > 1:
            left, right = seen(start, middle := (start + stop) // 2), seen(middle, stop)
            vectors = np.zeros((len(left) + len(right), stop - start))
            vectors[: len(left), : middle - start], vectors[len(left) :, middle - start :] = left, right
        mixes, strengths, _ = np.linalg.svd(vectors @ C[:, start:stop].T)
        kept, unseen = np.split(mixes.T @ vectors, [np.count_nonzero(strengths > 1e-13)])
        found.extend((start, vector) for vector in unseen)
        return kept

    seen(0, size)
    nodes = np.concatenate([np.arange(start, start + vector.size) for start, vector in found])
    ends = np.cumsum([0, *(vector.size for _, vector in found)])
    basis = sp.csc_array((np.concatenate([vector for _, vector in found]), nodes, ends), (size, len(found)))
    basis.eliminate_zeros()
    return basis.tocsr()
