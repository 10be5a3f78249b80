"""One rank's part in running its team's chains."""

from collections.abc import Callable

from gmrfmpi.inference.laplace import Mode, find_mode
from gmrfmpi.inference.mcmc.chain import Chain, Sampler
from gmrfmpi.inference.mcmc.warmup import start_chain, warm_up
from gmrfmpi.model.distribution import Share
from gmrfmpi.model.local import LocalModel
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.recorder import Keeping, Recorder, Trace


class Worker:
    """Its methods are collective in the team. Every team finds the same mode for itself."""

    def __init__(self, team: Team, share: Share, keeping: Keeping, seed: int) -> None:
        model = LocalModel(team, share)
        self.sampler, self.chains = Sampler(model, seed), list[Chain]()
        self.mode: Mode = find_mode(model, self.sampler.gaussians[0])
        self.recorder = Recorder(team, share, keeping, self.mode.x, model.hyperparameters(self.mode.u).family)

    def warm_up(self, numbers: range, steps: int, advance: Callable[[int], None]) -> None:
        for number in numbers:
            self.chains.append(start_chain(self.sampler, self.mode, number))
            for done in warm_up(self.sampler, self.chains[-1], steps):
                if done > steps - 40:
                    self.recorder.rehearse(self.sampler.position)
                advance(1)

    def sample(self, first: int, stop: int, advance: Callable[[int], None]) -> list[Trace]:
        """Make and record each chain's draws `first` to `stop`."""
        for chain in self.chains:
            self.sampler.take_up(chain)
            for draw in range(first, stop):
                report = self.sampler.step()
                self.recorder.add(chain.number, draw, self.sampler.position, report, last=draw + 1 == stop)
                advance(1)
        return self.recorder.take_traces()
