"""One rank's part in running its team's chains."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from gmrfmpi.arrays import Floats
from gmrfmpi.inference.laplace import find_mode
from gmrfmpi.inference.mcmc.chain import Chain, Sampler
from gmrfmpi.inference.mcmc.warmup import start_chain, warm_up
from gmrfmpi.inference.search import Mode
from gmrfmpi.model.distribution import Share
from gmrfmpi.model.local import Hyperparameters, LocalModel
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.recorder import Keeping, Recorder
from gmrfmpi.run.signals import Signals


class _CalledOff(Exception):
    pass


class _SearchedModel(LocalModel):
    """While it has `signals`, one of them calls off the next factorisation on all of the team."""

    signals: Signals | None = None

    def prior(self, theta: Hyperparameters) -> tuple[float, Floats]:
        if self.signals and self.team.total(self.signals.caught is not None):
            raise _CalledOff
        return super().prior(theta)


class Worker:
    """Its methods are collective in the team. They yield wherever a checkpoint may be taken, and resume from one."""

    def __init__(self, team: Team, share: Share, keeping: Keeping, seed: int, numbers: range, warmup: int) -> None:
        self.team, self.share, self._keeping, self._numbers, self._warmup = team, share, keeping, numbers, warmup
        self._model = _SearchedModel(team, share)
        self.sampler, self.chains = Sampler(self._model, seed), dict[int, Chain]()
        self.mode: Mode | None = None

    def search(self, signals: Signals) -> Iterator[None]:
        """Every team finds the same mode for itself. A signal leaves it without one."""
        self._model.signals = signals
        with suppress(_CalledOff):
            self.settle_on(find_mode(self._model, self.sampler.gaussians[0]))
        self._model.signals = None
        yield

    def settle_on(self, mode: Mode) -> None:
        theta = self._model.hyperparameters(mode.u)
        near = self._model.at(theta).reader.times(mode.x)
        self.mode, self.recorder = (
            mode,
            Recorder(self.team, self.share, self._keeping, self.sampler.seed, near, theta.family),
        )

    def steps_left(self, draws: int) -> int:
        """Until every chain has so many draws."""
        taken = (self.chains[number].steps if number in self.chains else 0 for number in self._numbers)
        return sum(max(self._warmup + draws - steps, 0) for steps in taken)

    def warm_up(self, advance: Callable[[int], None]) -> Iterator[None]:
        assert self.mode
        for number in self._numbers:
            if number not in self.chains:
                self.chains[number] = start_chain(self.sampler, self.mode, number)
            for done in warm_up(self.sampler, self.chains[number], self._warmup):
                if done > self._warmup - 40:
                    self.recorder.rehearse(self.sampler.position)
                advance(1)
                yield

    def sample(self, stop: int, advance: Callable[[int], None]) -> Iterator[None]:
        """Make and record each chain's draws up to `stop`."""
        for chain in (self.chains[number] for number in self._numbers):
            if draws := range(chain.steps - self._warmup, stop):
                self.sampler.take_up(chain)
            for draw in draws:
                report, last = self.sampler.step(), draw + 1 == stop
                self.recorder.add(chain.number, draw, self.sampler.position, report, last)
                if last:
                    chain.underway = None
                advance(1)
                if self.recorder.is_up_to_date:
                    yield
