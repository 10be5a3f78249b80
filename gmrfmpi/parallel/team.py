"""A group of ranks that work together. A team of one needs no MPI library."""

import pickle
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, SupportsFloat, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

PIECE_BYTES = 1 << 28  # MPI counts are C ints, so longer messages go in pieces


def _pieces(array: NDArray[Any]) -> list[NDArray[Any]]:
    if 0 < array.nbytes <= PIECE_BYTES:
        return [array]
    flat, step = array.reshape(-1), max(1, PIECE_BYTES // array.itemsize)
    return [flat[start : start + step] for start in range(0, flat.size, step)]


@cache
def _private_key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda comm, key, private: private.Free())


@cache
def _parts_key() -> int:
    from mpi4py import MPI

    def free(comm: Any, key: int, parts: dict[tuple[int, int], "Team"]) -> None:
        for part in parts.values():
            part.close()

    return MPI.Comm.Create_keyval(delete_fn=free)


@cache
def _abort_when_uncaught() -> None:
    """A rank that dies of an exception would wait in MPI_Finalize while the rest wait for it. End the job instead."""
    from mpi4py.run import set_abort_status

    report = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        report(kind, error, trace)
        set_abort_status(error)

    sys.excepthook = hook


class Team:
    """Every method is collective, except those that name another rank."""

    def __init__(self, comm: Any = None, tag: int = 0) -> None:
        self.comm, self.tag = comm, tag
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()
        self.is_root = self.rank == 0

    @classmethod
    def of(cls, comm: Any) -> "Team":
        """The team on a caller's communicator. It talks on a duplicate, so the caller's messages never mix in."""
        if comm is None or isinstance(comm, Team):
            return comm or cls()
        if comm.Get_size() > 1:
            _abort_when_uncaught()
        if comm.Get_attr(_private_key()) is None:
            comm.Set_attr(_private_key(), comm.Dup())
        return cls(comm.Get_attr(_private_key()))

    def split(self, group: int) -> "Team":
        """The team of the ranks that name the same group. `close` it after use."""
        return Team(None if self.size == 1 else self.comm.Split(group, self.rank))

    def close(self) -> None:
        if self.comm is not None:
            self.comm.Free()

    def part(self, first: int, size: int) -> "Team":
        """The team of `size` consecutive ranks. Only they call this, and it lasts as long as the whole team."""
        if size == self.size:
            return self
        if (parts := self.comm.Get_attr(_parts_key())) is None:
            self.comm.Set_attr(_parts_key(), parts := {})
        if (first, size) not in parts:
            whole = self.comm.Get_group()
            group = whole.Incl(range(first, first + size))
            parts[first, size] = Team(self.comm.Create_group(group))
            group.Free()
            whole.Free()
        return parts[first, size]

    def sum(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.size == 1:
            return values
        total = np.empty(values.shape)
        for mine, everyone in zip(_pieces(np.ascontiguousarray(values)), _pieces(total), strict=True):
            self.comm.Allreduce(mine, everyone)
        return total

    def add_up(self, values: NDArray[np.float64]) -> None:
        """As `sum`, in place."""
        if self.size > 1:
            values[...] = self.sum(values)

    def concatenate(self, mine: NDArray[np.float64], ends: Sequence[int], out: NDArray[np.float64]) -> None:
        """Put each rank r's vector in out[ends[r] : ends[r + 1]], on every rank."""
        from mpi4py import MPI

        out[ends[self.rank] : ends[self.rank + 1]], done = mine, 0
        for piece in _pieces(out[: ends[-1]]):
            cuts = [min(max(end - done, 0), piece.size) for end in ends]
            self.comm.Allgatherv(MPI.IN_PLACE, (piece, ([b - a for a, b in pairwise(cuts)], cuts[:-1])))
            done += piece.size

    def swap(self, outgoing: Sequence[NDArray[Any]], incoming: Sequence[NDArray[Any]]) -> None:
        """Send outgoing[r] to each rank r, and fill incoming[r] from it."""
        requests = [request for rank in self._others() for request in self.post(outgoing[rank], rank)]
        incoming[self.rank][:] = outgoing[self.rank]
        for rank in reversed(self._others()):
            self.fill(incoming[rank], rank)
        self.complete(requests)

    def trade(self, offers: Sequence[T]) -> list[T]:
        """Send offers[r] to each rank r, and return what each sent here."""
        requests = [request for rank in self._others() for request in self.offer(offers[rank], rank)]
        received = [offers[rank] if rank == self.rank else self.receive(rank) for rank in range(self.size)]
        self.complete(requests)
        return received

    def _others(self) -> list[int]:
        return [*range(self.rank + 1, self.size), *range(self.rank)]

    def total(self, value: SupportsFloat) -> float:
        """The root's sum of a number from each rank: the very same bits everywhere, so safe to branch on."""
        if self.size == 1:
            return float(value)
        total = np.empty(1)
        self.comm.Reduce(np.array([value], np.float64), total)
        self.comm.Bcast(total)
        return float(total[0])

    def broadcast(self, value: T) -> T:
        """The root's value. It must be small."""
        return value if self.size == 1 else self.comm.bcast(value)

    def everyone(self, value: T) -> list[T]:
        """Each rank's value. They must be small."""
        return [value] if self.size == 1 else self.comm.allgather(value)

    def scatter(self, make: Callable[[int], T]) -> T:
        """make(rank) for this rank. Only the root calls `make`, for one rank at a time and itself last."""
        if not self.is_root:
            return self.receive(0)
        for rank in range(1, self.size):
            self.send(make(rank), rank)
        return make(0)

    def ask(self, question: Any, answer: Callable[[int, Any], T]) -> T:
        """answer(rank, question) for this rank. The root answers as in `scatter`."""
        if not self.is_root:
            self.send(question, 0)
        return self.scatter(lambda rank: answer(rank, self.receive(rank) if rank else question))

    def gather(self, value: T) -> list[T]:
        """Each rank's value on the root, and an empty list elsewhere."""
        return list(self.each(value))

    def each(self, value: T) -> Iterator[T]:
        """As `gather`, but the root holds one other rank's value at a time. Every rank must run it to its end."""
        if self.is_root:
            yield value
            yield from map(self.receive, range(1, self.size))
        else:
            self.send(value, 0)

    def digest(self, value: Any, use: Callable[[Iterator[Any]], T]) -> T:
        """use(each rank's value) on the root, which must read them all. The others rest meanwhile, and get None."""
        values = self.each(value)
        result = use(values) if self.is_root else next(values, None)
        self.rest()
        return result  # type: ignore[return-value]

    def on_root(self, work: Callable[[], T]) -> T:
        """Run `work` on the root, which alone gets its result. If it fails, every rank raises."""
        return self.together(work if self.is_root else lambda: None)  # type: ignore[return-value]

    def from_root(self, work: Callable[[], T]) -> T:
        """As `on_root`, but every rank gets the result. It must be small."""
        return self.broadcast(self.on_root(work))

    def together(self, work: Callable[[], T], expected: type[Exception] = Exception) -> T:
        """Run `work` on each rank. If it fails as `expected` on any, every rank raises.

        An expected failure must leave no other rank waiting for a message.
        """
        if self.size == 1:
            return work()
        try:
            result = work()
        except expected as error:
            self._share_failure(error)
            raise
        if failure := self._share_failure(None):
            raise failure
        return result

    @contextmanager
    def aborting(self, unless: Any) -> Iterator[None]:
        """Not collective. Any other error ends the whole job, since ranks may be waiting for this one."""
        try:
            yield
        except BaseException as error:
            if self.size > 1 and not isinstance(error, unless):
                print(f"gmrfmpi failed on rank {self.rank}:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
                self.comm.Abort(1)
            raise

    def _share_failure(self, error: Exception | None) -> Exception | None:
        self.rest()
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:
            error = RuntimeError(f"rank {self.rank} failed: {error!r}")
        return next(filter(None, self.everyone(error)), None)

    def rest(self) -> None:
        """A barrier that leaves the processor to the ranks that still work."""
        if self.size > 1:
            request, start = self.comm.Ibarrier(), time.perf_counter()
            while not request.Test():
                if (waited := time.perf_counter() - start) > 0.02:
                    time.sleep(min(waited / 100, 0.01))

    def post(self, array: NDArray[Any], rank: int) -> list[Any]:
        """Start sending a contiguous array. Leave it unchanged until `complete`."""
        return [self.comm.Isend(piece, rank, self.tag) for piece in _pieces(array)]

    def complete(self, requests: list[Any]) -> None:
        for request in requests:
            request.Wait()

    def fill(self, array: NDArray[Any], rank: int) -> None:
        """Receive what `rank` posted, into a contiguous array."""
        for piece in _pieces(array):
            self.comm.Recv(piece, rank, self.tag)

    def offer(self, value: Any, rank: int) -> list[Any]:
        """Start sending any object. Its arrays travel as they are, with no copy."""
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        parts = [
            np.frombuffer(part, np.uint8) for part in (memoryview(skeleton), *(buffer.raw() for buffer in buffers))
        ]
        sizes = self.comm.isend([part.size for part in parts], rank, self.tag)
        return [sizes, *(request for part in parts for request in self.post(part, rank))]

    def send(self, value: Any, rank: int) -> None:
        self.complete(self.offer(value, rank))

    def receive(self, rank: int) -> Any:
        parts = [np.empty(size, np.uint8) for size in self.comm.recv(source=rank, tag=self.tag)]
        for part in parts:
            self.fill(part, rank)
        return pickle.loads(parts[0].data, buffers=parts[1:])
