"""The shared fronts above one rank's subdomain, and what feeds each of them."""

from collections import defaultdict

import numpy as np

from gmrfmpi.arrays import Floats, Index, Ints
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.eliminate import Numbers
from gmrfmpi.solver.fronts import Maps, aligned_zeros, offsets
from gmrfmpi.solver.shared_front import SharedFront
from gmrfmpi.solver.simd import LANES, TILE
from gmrfmpi.solver.subdomains import Part
from gmrfmpi.solver.transfer import Entries, Held, Transfer


class Separators:
    """Construction is collective. In the workspace, after the subdomain's `room`, come the rank's entries in
    separator columns, and then its strips of each front.
    """

    def __init__(self, team: Team, part: Part, maps: Maps, entry_rows: Index, room: int) -> None:
        tree, interior, pivots_at = (
            part.tree,
            part.interior,
            offsets(np.array([each.width for each in part.separators])),
        )
        self.first_entry, self._room = int(maps.column_at[interior]), room
        self._entries_at = maps.column_at[interior + pivots_at] - self.first_entry
        self._rows = entry_rows[self.first_entry :].astype(np.int64) - interior
        self._columns = np.repeat(np.arange(pivots_at[-1]), np.diff(maps.column_at[interior:]))
        self._mailboxes = {
            int(addressee): (
                tree.rows[tree.row_at[s] :][: tree.height[s]].astype(np.int64) - interior,
                maps.front_at[s],
            )
            for s, addressee in enumerate(part.addressees, tree.parent.size - part.addressees.size)
        }
        self.fronts, self._children = list[SharedFront](), defaultdict[int, list[int]](list)
        self.room, self.stored = room + -(-self._rows.size // TILE) * TILE, int(maps.panel_at[-1])
        for k, (width, _, first, size) in enumerate(part.separators):
            known = [np.arange(*pivots_at[k : k + 2]), self._entries(k, 0).rows, *self._mailboxes.get(k, ())[:1]]
            known += [self.fronts[child].rows[self.fronts[child].width :] for child in self._children[k]]
            group, from_end = team.part(first, size), np.unique(np.concatenate(known)) - pivots_at[-1]
            rows = np.unique(np.concatenate(group.everyone(from_end))) + pivots_at[-1]  # ranks agree from the end
            self.fronts.append(front := SharedFront(group, width, rows, self.room, self.stored))
            self.room, self.stored = int(front.strip_at[-1]), int(front.panel_at[-1])
            if rows.size > width:
                self._children[int(np.searchsorted(pivots_at, rows[width], "right")) - 1].append(k)
        self._transfers = self._connect([front.in_strips() for front in self.fronts], whole=False)
        self._buffer = aligned_zeros(
            max([0, *(each.buffer_size for each in self.fronts), *(each.buffer_size for each in self._transfers)])
        )
        self._cleared = int(min((at for _, at in self._mailboxes.values()), default=room))

    def _entries(self, k: int, start: int) -> Entries:
        span = np.arange(*self._entries_at[k : k + 2])
        return Entries(self._rows[span], self._columns[span], start + span)

    def _connect(self, held: list[Held], whole: bool) -> list[Transfer]:
        """With `whole` rows, the subdomain's fronts are squares at twice their offsets."""
        transfers = []
        for k, front in enumerate(self.fronts):
            children = [held[child].after(self.fronts[child].width) for child in self._children[k]]
            if k in self._mailboxes:
                children.append(_mailbox(*self._mailboxes[k], whole))
            entries = self._entries(k, self._room * (1 + whole))
            transfers.append(Transfer(front.team, held[k], front.holder, children, entries, whole))
        return transfers

    def factorise(self, numbers: Numbers, values: Floats) -> None:
        numbers.fronts[self._room :][: self._rows.size] = values[self.first_entry :]
        for front, transfer in zip(self.fronts, self._transfers, strict=True):
            transfer.up(numbers.fronts, self._buffer)
            front.factorise(numbers, self._buffer)
        numbers.fronts[self._cleared :] = 0.0

    def invert(self, L: Floats, values: Floats, scratch: Floats) -> Floats:
        """Σ at the entries in separator columns. Returns the subdomain's workspace, with Σ in the mailboxes."""
        sizes = np.array([np.count_nonzero(front.holder == front.team.rank) * front.rows.size for front in self.fronts])
        starts = 2 * self._room + self._rows.size + offsets(sizes)
        transfers = self._connect(list(map(SharedFront.in_whole_rows, self.fronts, starts)), whole=True)
        work, buffer = aligned_zeros(starts[-1]), np.empty(max((each.buffer_size for each in transfers), default=0))
        for k, front in reversed(list(enumerate(self.fronts))):
            front.invert(L, work[starts[k] : starts[k + 1]].reshape(-1, front.rows.size), scratch)
            transfers[k].down(work, buffer)
        values[self.first_entry :] = work[2 * self._room :][: self._rows.size]
        return work


def _mailbox(nodes: Ints, at: int, square: bool) -> Held:
    rows = np.arange(nodes.size)
    block, lane = np.divmod(rows, LANES)
    start = 2 * at + block * (block[-1] + 1) * TILE if square else at + block * (block + 1) // 2 * TILE
    return Held(nodes, rows, start + lane, rows * LANES)
