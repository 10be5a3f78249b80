"""Threads as ranks. Kernels release the interpreter's lock, so all that runs on a team runs on threads too."""

import signal
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from functools import reduce
from itertools import product
from queue import SimpleQueue
from threading import current_thread, main_thread
from typing import Any, SupportsFloat, TypeVar

import numpy as np
from numpy.typing import NDArray

from gmrfmpi.errors import InputError
from gmrfmpi.parallel.team import Team

T = TypeVar("T")

MOST_THREADS = 128  # each pair of threads needs a tag, and MPI promises only 32,767
MESSAGES, RECEIPTS = 0, 1


class Abandoned(Exception):
    """The thread that this one waited for has failed."""


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    if current_thread() is not main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    caught = list[int]()
    before = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if caught:
            signal.raise_signal(signal.SIGINT)


class Crew:
    """The threads of this process. Thread t of rank r is member r · threads + t of the whole team."""

    def __init__(self, ranks: Team, threads: int) -> None:
        if not isinstance(threads, int | np.integer) or not 1 <= threads <= MOST_THREADS:
            raise InputError(f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}.")
        if threads > 1 and ranks.size > 1:
            from mpi4py import MPI

            if MPI.Query_thread() != MPI.THREAD_MULTIPLE:
                raise InputError("this MPI does not let threads talk at once. Use one thread, and more ranks.")
        self._ranks, self._post = ranks, _Post(ranks, int(threads))
        everyone, own = range(ranks.size * threads), range(ranks.rank * threads, (ranks.rank + 1) * threads)
        self.teams = [ranks] if threads == 1 else [ThreadTeam(self._post, everyone, member) for member in own]
        self._helpers = [ThreadPoolExecutor(1, "gmrfmpi") for _ in range(threads - 1)]

    def map(self, work: Callable[[Any], T], each: Sequence[Any], interruptible: bool = False) -> list[T]:
        """work(each[t]) in every thread t at once. The caller is thread 0.

        Ctrl-C would reach that thread alone and leave it out of step, so it waits unless the work is `interruptible`.
        """
        if not self._helpers:
            return [work(each[0])]
        with nullcontext() if interruptible else _interrupts_deferred():
            futures = [
                helper.submit(copy_context().run, self._attempt, t, work, each[t])  # with NumPy's error settings
                for t, helper in enumerate(self._helpers, 1)
            ]
            outcomes = [self._attempt(0, work, each[0]), *(future.result() for future in futures)]
            if errors := [error for _, error in outcomes if error]:
                self._post.clear()
                raise min(errors, key=lambda error: isinstance(error, Abandoned))
        return [result for result, _ in outcomes]

    def _attempt(self, thread: int, work: Callable[[Any], T], own: Any) -> tuple[Any, BaseException | None]:
        try:
            with self._ranks.aborting(unless=InputError | Abandoned):
                return work(own), None
        except BaseException as error:
            self._post.abandon(thread)
            return None, error


class _Post:
    """The ways between threads: queues within a process, and a tag for each pair across processes."""

    def __init__(self, ranks: Team, threads: int) -> None:
        self.ranks, self.threads = ranks, threads
        self.lines = [Team(ranks.comm, 1 + pair) for pair in range(threads**2 if ranks.size > 1 else 0)]
        self.clear()

    def clear(self) -> None:
        ways = product((MESSAGES, RECEIPTS), range(self.threads), range(self.threads))
        self.queues = {way: SimpleQueue[Any]() for way in ways}

    def take(self, kind: int, sender: int, receiver: int) -> Any:
        if (item := self.queues[kind, sender, receiver].get()) is Abandoned:
            raise Abandoned
        return item

    def abandon(self, thread: int) -> None:
        for (_, sender, _), queue in self.queues.items():
            if sender == thread:
                queue.put(Abandoned)


class ThreadTeam(Team):
    """A team of some `members` of a crew. Within a process, objects pass by reference."""

    def __init__(self, post: _Post, members: Sequence[int], member: int) -> None:
        self.comm, self._post, self._members = post.ranks.comm, post, members
        self.rank, self.size = members.index(member), len(members)
        self.is_root = self.rank == 0
        self._process, self._thread = divmod(member, post.threads)
        by_process = defaultdict(list)
        for rank, each in enumerate(members):
            by_process[each // post.threads].append(rank)
        self._near, self._leaders = by_process[self._process], [ranks[0] for ranks in by_process.values()]

    def split(self, group: int) -> Team:
        named = zip(self._members, self.everyone(group), strict=True)
        return ThreadTeam(self._post, [member for member, its in named if its == group], self._members[self.rank])

    def close(self) -> None:
        pass

    def part(self, first: int, size: int) -> Team:
        return ThreadTeam(self._post, self._members[first : first + size], self._members[self.rank])

    def everyone(self, value: T) -> list[T]:
        """The threads of each process pool their values, and its first thread trades them with other processes."""
        values = self._pooled(value, self._near)
        if len(self._leaders) == 1:
            return values
        if self.rank != self._near[0]:
            return self.receive(self._near[0])
        values = [each for share in self._pooled(values, self._leaders) for each in share]
        for rank in self._near[1:]:
            self.send(values, rank)
        return values

    def _pooled(self, value: T, ranks: list[int]) -> list[T]:
        requests = [request for rank in ranks if rank != self.rank for request in self.offer(value, rank)]
        values = [value if rank == self.rank else self.receive(rank) for rank in ranks]
        self.complete(requests)
        return values

    def broadcast(self, value: T) -> T:
        if not self.is_root:
            return self.receive(0)
        self.complete([request for rank in range(1, self.size) for request in self.offer(value, rank)])
        return value

    def sum(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return values if self.size == 1 else reduce(np.add, self.everyone(values.copy()))

    def total(self, value: SupportsFloat) -> float:
        return sum(self.everyone(float(value)))

    def concatenate(self, mine: NDArray[np.float64], ends: Sequence[int], out: NDArray[np.float64]) -> None:
        np.concatenate(self.everyone(mine.copy()), out=out[: ends[-1]])

    def rest(self) -> None:
        self.everyone(None)

    def _way(self, rank: int, sending: bool) -> tuple[Team | None, int]:
        """The line to a member and its process; or None and its thread, if it is in this process."""
        process, thread = divmod(self._members[rank], self._post.threads)
        if process == self._process:
            return None, thread
        sender, receiver = (self._thread, thread) if sending else (thread, self._thread)
        return self._post.lines[sender * self._post.threads + receiver], process

    def offer(self, value: Any, rank: int) -> list[Any]:
        line, peer = self._way(rank, sending=True)
        if line:
            return line.offer(value, peer)
        self._post.queues[MESSAGES, self._thread, peer].put(value)
        return []

    def receive(self, rank: int) -> Any:
        line, peer = self._way(rank, sending=False)
        return line.receive(peer) if line else self._post.take(MESSAGES, peer, self._thread)

    def post(self, array: NDArray[Any], rank: int) -> list[Any]:
        line, peer = self._way(rank, sending=True)
        return line.post(array, peer) if line else [*self.offer(array, rank), peer]

    def fill(self, array: NDArray[Any], rank: int) -> None:
        line, peer = self._way(rank, sending=False)
        if line:
            return line.fill(array, peer)
        array[:] = self.receive(rank)
        self._post.queues[RECEIPTS, self._thread, peer].put(None)

    def complete(self, requests: list[Any]) -> None:
        for request in requests:
            if isinstance(request, int):
                self._post.take(RECEIPTS, request, self._thread)
            else:
                request.Wait()
