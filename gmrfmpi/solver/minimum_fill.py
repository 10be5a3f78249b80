"""A greedy order of elimination: next comes the node that would add least fill for each node that goes with it.

The graph is kept as a quotient graph (George and Liu), in which an eliminated node becomes an *element*: the list of
the nodes that it has linked. Degrees are bounded as by Amestoy, Davis and Duff, and fill as by Rothberg and Eisenstat.
"""

import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Flags, Ints, Nodes
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.simd import Pointer, at
from gmrfmpi.solver.vectors import aligned

# A node's record, in one cache line. Its list has its elements first, and then its neighbours.
START, LENGTH, ELEMENTS = 0, 1, 2
WEIGHT = 3  # the nodes that it stands for; negated while it is in the newest element, and 0 once it is gone
DEGREE = 4  # of a node, the weight that it is linked to; of an element, the weight in its list
OUTSIDE = 5  # of an element, that part of its weight which is not in the newest; −1 once it is absorbed
SEEN, MARK = 6, 7  # the step at which OUTSIDE was counted; the last comparison of lists that it was part of
NEXT, PREVIOUS, BUCKET = 8, 9, 10  # in a queue of equal scores; or, between queues, NEXT in one of equal hashes
FOLLOWER, LAST = 11, 12  # the chain of the nodes that it stands for
FIELDS = 16
MOST_ENTRIES = (2**31 - 1) // 3  # of a graph, for places in the lists to fit in a record


class _Graph(NamedTuple):
    records: Nodes
    lists: Nodes
    queues: Nodes  # the first node with each score
    hashed: Nodes  # the first node with each hash


def minimum_fill_order(starts: Ints, neighbours: Nodes, left_out: Flags) -> Nodes:
    """For a symmetric CSR pattern, as if some of its nodes were not there."""
    n, order = left_out.size, np.empty(left_out.size - np.count_nonzero(left_out), np.int32)
    records, lists = aligned(n * FIELDS // 2).view(np.int32), np.empty(3 * neighbours.size, np.int32)
    graph = _Graph(records, lists, np.full(n + 1, -1, np.int32), np.full(1024, -1, np.int32))
    _eliminate_all(graph, starts, neighbours, left_out, order)
    return order


@inner
def _record(graph: _Graph, node: int) -> Pointer:
    return at(graph.records, node * FIELDS)


@inner
def _enqueue(graph: _Graph, node: int, score: int) -> None:
    own, first = _record(graph, node), graph.queues[np.uint64(score)]
    own[NEXT], own[PREVIOUS], own[BUCKET], graph.queues[np.uint64(score)] = first, -1, score, node
    if first >= 0:
        _record(graph, first)[PREVIOUS] = node


@inner
def _dequeue(graph: _Graph, own: Pointer) -> None:
    if own[NEXT] >= 0:
        _record(graph, own[NEXT])[PREVIOUS] = own[PREVIOUS]
    if own[PREVIOUS] >= 0:
        _record(graph, own[PREVIOUS])[NEXT] = own[NEXT]
    else:
        graph.queues[np.uint64(own[BUCKET])] = own[NEXT]


@inner
def _follow(graph: _Graph, leader: Pointer, node: int) -> None:
    """The node is eliminated with the leader."""
    own = _record(graph, node)
    _record(graph, leader[LAST])[FOLLOWER], leader[LAST], own[WEIGHT] = node, own[LAST], 0


@inner
def _form_element(graph: _Graph, pivot: Pointer, end: int) -> int:
    """List the pivot's neighbours and those of its elements, which it absorbs, from `end` on. Return the new end."""
    lists, start, weight = at(graph.lists, 0), end, 0
    for k in range(pivot[ELEMENTS] + 1):
        if k < pivot[ELEMENTS]:
            element = _record(graph, lists[pivot[START] + k])
            first, stop, element[OUTSIDE] = element[START], element[START] + element[LENGTH], -1
        else:
            first, stop = pivot[START] + k, pivot[START] + pivot[LENGTH]
        for p in range(first, stop):
            own = _record(graph, lists[p])
            if own[WEIGHT] > 0:
                lists[end], end, weight, own[WEIGHT] = lists[p], end + 1, weight + own[WEIGHT], -own[WEIGHT]
                _dequeue(graph, own)
    pivot[START], pivot[LENGTH], pivot[DEGREE], pivot[OUTSIDE] = start, end - start, weight, 0
    return end


@inner
def _count_outside(graph: _Graph, members: Pointer, count: int, step: int) -> None:
    for k in range(count):
        own = _record(graph, members[k])
        listed = at(graph.lists, own[START])
        for p in range(own[ELEMENTS]):
            element = _record(graph, listed[p])
            if element[OUTSIDE] >= 0:
                element[OUTSIDE] = (element[OUTSIDE] if element[SEEN] == step else element[DEGREE]) + own[WEIGHT]
                element[SEEN] = step


@inner
def _prune(graph: _Graph, node: int, newest: int) -> None:
    """Drop from a node's list what the newest element covers, and add that. Bound its degree outside it."""
    own, pivot = _record(graph, node), _record(graph, newest)
    listed, kept, degree, total = at(graph.lists, own[START]), 0, 0, 0
    for p in range(own[ELEMENTS]):
        element = _record(graph, listed[p])
        if element[OUTSIDE] > 0:
            listed[kept], kept, degree, total = listed[p], kept + 1, degree + element[OUTSIDE], total + listed[p]
        else:
            element[OUTSIDE] = -1
    elements = kept
    for p in range(own[ELEMENTS], own[LENGTH]):
        weight = _record(graph, listed[p])[WEIGHT]
        if weight > 0:
            listed[kept], kept, degree, total = listed[p], kept + 1, degree + weight, total + listed[p]
    if kept == 0:
        pivot[DEGREE] += own[WEIGHT]
        _follow(graph, pivot, node)
        return
    listed[kept], listed[elements] = listed[elements], newest  # it has lost the pivot, or one of the pivot's elements
    own[ELEMENTS], own[LENGTH], own[DEGREE] = elements + 1, kept + 1, min(own[DEGREE], degree)
    own[BUCKET] = total & (graph.hashed.size - 1)
    own[NEXT], graph.hashed[np.uint64(own[BUCKET])] = graph.hashed[np.uint64(own[BUCKET])], node


@inner
def _merge_twins(graph: _Graph, bucket: int, mark: int) -> int:
    """Nodes with equal lists become one. Return the last mark used."""
    node, graph.hashed[np.uint64(bucket)] = graph.hashed[np.uint64(bucket)], -1
    while node >= 0:
        own = _record(graph, node)
        other, listed, is_marked = own[NEXT] if own[WEIGHT] else -1, at(graph.lists, own[START]), False
        while other >= 0:
            twin = _record(graph, other)
            if twin[WEIGHT] and twin[LENGTH] == own[LENGTH]:
                if not is_marked:
                    mark, is_marked = (mark + 1) & 0x7FFFFFFF, True
                    for p in range(own[LENGTH]):
                        _record(graph, listed[p])[MARK] = mark
                alike, theirs = 0, at(graph.lists, twin[START])
                while alike < own[LENGTH] and _record(graph, theirs[alike])[MARK] == mark:
                    alike += 1
                if alike == own[LENGTH]:
                    own[WEIGHT] += twin[WEIGHT]
                    _follow(graph, own, other)
            other = twin[NEXT]
        node = own[NEXT]
    return mark


@inner
def _score(degree: int, linked: int, weight: int) -> int:
    """The root of twice the fill for each node, if so many of the neighbours are linked already."""
    return int(math.sqrt((degree * (degree - 1.0) - linked * (linked - 1.0)) / weight))


@inner
def _compact(graph: _Graph, order: Nodes, done: int, base: int) -> int:
    """Close the gaps that absorbed elements left after `base`. The others never need more room than the graph did."""
    lists, end = at(graph.lists, 0), base
    for k in range(done):
        element = _record(graph, order[k])
        if element[START] >= base and element[OUTSIDE] >= 0:
            for p in range(element[LENGTH]):
                lists[end + p] = lists[element[START] + p]
            element[START], end = end, end + element[LENGTH]
    return end


@kernel
def _eliminate_all(graph: _Graph, starts: Ints, neighbours: Nodes, left_out: Flags, order: Nodes) -> None:
    n, lists, base = order.size, at(graph.lists, 0), 0
    for node in range(left_out.size - 1, -1, -1):
        if not left_out[node]:
            own, start = _record(graph, node), base
            for p in range(starts[node], starts[node + 1]):
                lists[base] = other = neighbours[p]
                base += other != node and not left_out[np.uint32(other)]
            own[START], own[LENGTH], own[DEGREE], own[ELEMENTS], own[WEIGHT] = start, base - start, base - start, 0, 1
            own[OUTSIDE], own[SEEN], own[MARK], own[FOLLOWER], own[LAST] = 0, -1, 0, -1, node
            _enqueue(graph, node, _score(base - start, 0, 1))
    done, least, end, mark = 0, 0, base + 1, 0
    while done < n:
        while graph.queues[np.uint64(least)] < 0:
            least += 1
        newest = graph.queues[np.uint64(least)]
        pivot = _record(graph, newest)
        if end + pivot[DEGREE] > graph.lists.size:
            end = _compact(graph, order, done, base + 1)
        _dequeue(graph, pivot)
        pivot[WEIGHT], members = 0, at(graph.lists, end)
        end = _form_element(graph, pivot, end)
        _count_outside(graph, members, pivot[LENGTH], done)
        for k in range(pivot[LENGTH]):
            _prune(graph, members[k], newest)
        for k in range(pivot[LENGTH]):
            if _record(graph, members[k])[WEIGHT]:
                mark = _merge_twins(graph, _record(graph, members[k])[BUCKET], mark)
        node, kept = newest, 0
        while node >= 0:
            order[done], done, node = node, done + 1, _record(graph, node)[FOLLOWER]
        for k in range(pivot[LENGTH]):
            own = _record(graph, members[k])
            if own[WEIGHT]:
                own[WEIGHT], members[kept], kept = -own[WEIGHT], members[k], kept + 1
                own[DEGREE] = min(own[DEGREE] + pivot[DEGREE], n - done) - own[WEIGHT]
                score = _score(own[DEGREE], pivot[DEGREE] - own[WEIGHT], own[WEIGHT])
                _enqueue(graph, members[k], score)
                least = min(least, score)
        end, pivot[LENGTH] = end - pivot[LENGTH] + kept, kept
