"""Orders are judged by the fill that elimination on a dense pattern finds."""

import numpy as np
import pytest
import scipy.sparse as sp

from gmrfmpi.solver import ordering
from gmrfmpi.solver.matrices import mirror_images, pattern_of, symmetric_graph
from gmrfmpi.solver.minimum_fill import minimum_fill_order
from tests.support import lattice_laplacian, random_precision


def graph_of(matrix):
    return symmetric_graph(pattern_of(sp.csr_array(matrix)))


def greedy(graph, left_out=None):
    left_out = np.zeros(graph.shape[0], bool) if left_out is None else left_out
    return minimum_fill_order(graph.indptr.astype(np.int64), graph.indices, left_out)


def entries(graph, order=None):
    """Of the factor; with no order, under exact minimum degree."""
    links, left, total = graph.toarray(), np.ones(graph.shape[0], bool), 0
    for step in range(left.size):
        node = np.where(left, links[:, left].sum(axis=1), np.inf).argmin() if order is None else order[step]
        total, left[node] = total + np.count_nonzero(clique := links[node] & left), False
        links[np.ix_(clique, clique)] = True
    return total


@pytest.mark.parametrize("seed", range(30))
def test_minimum_fill_is_as_good_as_exact_minimum_degree(seed):
    rng = np.random.default_rng(seed)
    graph = graph_of(random_precision(rng, n := int(rng.integers(1, 200)), int(rng.integers(0, 4 * n))))
    assert sorted(order := greedy(graph)) == list(range(n))
    assert entries(graph, order) <= 1.1 * entries(graph)
    left_out = rng.random(n) < 0.3
    assert sorted(greedy(graph, left_out)) == np.flatnonzero(~left_out).tolist()


def test_a_tree_gets_no_fill():
    parent = np.random.default_rng(1).integers(np.arange(1, 300))
    graph = graph_of(sp.coo_array((np.ones(299), (np.arange(1, 300), parent)), (300, 300)))
    assert entries(graph, greedy(graph)) == 300 + 299


def test_a_graph_that_outgrows_the_lists_is_still_ordered_well():
    """An expander's elements take many times the room of its links."""
    graph = graph_of(sp.coo_array((np.ones(4000), np.random.default_rng(1).integers(800, size=(2, 4000))), (800, 800)))
    assert sorted(order := greedy(graph)) == list(range(800))
    assert entries(graph, order) <= 1.1 * entries(graph)


def test_metis_gets_its_turn_only_where_it_could_repay_it(monkeypatch):
    calls, by_metis = [], ordering._by_metis
    monkeypatch.setattr(ordering, "_by_metis", lambda *given: calls.append(None) or by_metis(*given))
    for side, uses, expected in [(20, 1000, 0), (100, 2, 0), (100, 1000, 1)]:
        ordering.dissect_graph(graph_of(lattice_laplacian(side, side)), None, np.zeros(side**2, bool), uses)
        assert len(calls) == expected


def test_mirror_images_exist_only_for_a_symmetric_pattern_with_its_diagonal():
    rng = np.random.default_rng(1)
    for _ in range(300):
        pattern = rng.random((4, 4)) < 0.3
        pattern = (pattern | pattern.T | np.eye(4, dtype=bool)) ^ (rng.random((4, 4)) < 0.05)
        found = mirror_images(matrix := sp.csr_array(pattern))
        assert (found is not None) == ((pattern == pattern.T).all() and pattern.diagonal().all())
        if found is not None:
            np.testing.assert_array_equal(matrix.indices[found], matrix.tocoo().row)
