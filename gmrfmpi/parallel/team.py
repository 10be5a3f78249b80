"""A group of ranks that work together. A team of one needs no MPI library."""

import pickle
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, SupportsFloat, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

PIECE_BYTES = 1 << 28  # MPI counts are C ints, so longer messages go in pieces
_OBJECT_TAG = 32_767  # the largest tag that every MPI allows


def _pieces(array: NDArray[Any]) -> list[NDArray[Any]]:
    flat, step = array.reshape(-1), max(1, PIECE_BYTES // array.itemsize)
    return [flat[start : start + step] for start in range(0, flat.size, step)]


@cache
def _private_key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda comm, key, private: private.Free())


@cache
def _abort_when_uncaught() -> None:
    """A rank that dies of an exception would wait in MPI_Finalize while the rest wait for it. End the job instead."""
    from mpi4py.run import set_abort_status

    report = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        report(kind, error, traceback)
        set_abort_status(error)

    sys.excepthook = hook


class Team:
    """Every method is collective, except those that name another rank."""

    def __init__(self, comm: Any = None) -> None:
        self.comm = comm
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

    def sum(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.size == 1:
            return values
        total = np.empty(values.shape)
        for mine, everyone in zip(_pieces(np.ascontiguousarray(values)), _pieces(total), strict=True):
            self.comm.Allreduce(mine, everyone)
        return total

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

    def post(self, array: NDArray[Any], rank: int, tag: int) -> list[Any]:
        """Start sending a contiguous array. Leave it unchanged until `complete`."""
        return [self.comm.Isend(piece, rank, tag) for piece in _pieces(array)]

    def complete(self, requests: list[Any]) -> None:
        for request in requests:
            request.Wait()

    def fill(self, array: NDArray[Any], rank: int, tag: int) -> None:
        """Receive what `rank` posted, into a contiguous array."""
        for piece in _pieces(array):
            self.comm.Recv(piece, rank, tag)

    def send(self, value: Any, rank: int) -> None:
        """Send any object. Its arrays travel as they are, with no copy."""
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        parts = [
            np.frombuffer(part, np.uint8) for part in (memoryview(skeleton), *(buffer.raw() for buffer in buffers))
        ]
        self.comm.send([part.size for part in parts], rank, _OBJECT_TAG)
        self.complete([request for part in parts for request in self.post(part, rank, _OBJECT_TAG)])

    def receive(self, rank: int) -> Any:
        parts = [np.empty(size, np.uint8) for size in self.comm.recv(source=rank, tag=_OBJECT_TAG)]
        for part in parts:
            self.fill(part, rank, _OBJECT_TAG)
        return pickle.loads(parts[0].data, buffers=parts[1:])
