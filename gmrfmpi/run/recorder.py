"""What one rank keeps of its chains' draws: a few quantities whole, and running summaries of the rest."""

from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Ints
from gmrfmpi.inference.mcmc.chain import Report
from gmrfmpi.inference.mcmc.moves import Position
from gmrfmpi.model.distribution import Share
from gmrfmpi.model.families.elementary import exp
from gmrfmpi.model.local import LocalModel
from gmrfmpi.parallel.streams import Stream
from gmrfmpi.parallel.team import Team
from gmrfmpi.results.running import Histograms, Moments, add_positives

STATISTICS = (*Report._fields, "log_likelihood_total")


class Keeping(NamedTuple):
    """The same on every rank."""

    tracked: Ints  # the levels whose every draw is kept
    most_thinned: int  # the draws of each chain that are kept at all levels
    batch: int  # draws summarised at once
    has_surface: bool
    nodes: int  # of the whole field
    pointwise: bool  # each row's log likelihood is kept at every draw

    def stride(self, draws: int) -> int:
        """The least power of two that thins so many draws enough."""
        return 1 << ((draws - 1) // max(self.most_thinned, 1)).bit_length()

    def rows_of(self, share: Share) -> Ints:
        """The numbers of a rank's rows whose log likelihoods are kept: all that are observed, or none."""
        return share.row_numbers[(share.rows.size > 0) & self.pointwise]


def places_of(wanted: Ints, held: Ints) -> Ints:
    """Each wanted number's place among those held, or −1."""
    places = np.full(wanted.size, -1)
    _, among_wanted, among_held = np.intersect1d(wanted, held, assume_unique=True, return_indices=True)
    places[among_wanted] = among_held
    return places


class Trace(NamedTuple):
    """Consecutive draws of one chain, from one rank."""

    chain: int
    first: int
    columns: Ints  # places among the tracked levels
    levels: Floats2
    scalars: Floats2  # the hyperparameters, then the statistics
    rows: Ints  # those whose log likelihoods are kept
    log_kernels: Floats2


class Tally(NamedTuple):
    """Sums over one team's draws, at one rank's levels and rows. Teams add them."""

    levels: Moments
    positive: Floats
    surface: Floats
    eta: Moments
    histograms: Histograms
    response: Floats
    log_density: Moments
    density: Floats  # relative to exp(log_density.centre)

    def sums(self) -> list[np.ndarray]:
        return [
            self.levels.sums,
            self.positive,
            self.surface,
            self.eta.sums,
            self.histograms.counts,
            self.response,
            self.log_density.sums,
            self.density,
        ]


class Summaries(NamedTuple):
    """Over all chains' draws, at one rank's levels and rows."""

    levels: Floats2  # mean, sd, the share above zero, and the mean response
    rows: Floats2  # η's mean and sd; the response's mean, and its 2.5% and 97.5% points
    pointwise: Floats  # sums over the rows of log kernels' means, their variances, and kernels' log means


class Findings(NamedTuple):
    """What a rank has at the end."""

    level_numbers: Ints
    row_numbers: Ints
    thinned: dict[int, list[Floats]]
    summaries: Summaries | None  # in the first team


class Recorder:
    """Its methods are collective in the chain's team."""

    def __init__(
        self, team: Team, share: Share, keeping: Keeping, seed: int, near: Floats, own: dict[str, float]
    ) -> None:
        """`near`, at the levels and rows, and the family's `own` parameters, are values near the posterior mean."""
        self.team, self.share, self.keeping = team, share, keeping
        self._seed, self._cut = seed, share.level_numbers.size
        self._observed = np.flatnonzero(share.rows.size > 0)
        self._rows = share.rows.take(self._observed)
        self._constant = share.family.log_constant(self._rows).sum()
        places = places_of(keeping.tracked, share.level_numbers)
        self._tracked, self._columns = places[places >= 0], np.flatnonzero(places >= 0)
        self._kept_rows = keeping.rows_of(share)
        self.trial, self.trials, self._own = Moments.about(near), np.zeros(1), own
        self.has_begun = False
        self._pending: list[tuple[Floats, float, dict[str, float], list[float], Floats | None]] = []
        self.traces: list[Trace] = []
        self.thinned: dict[int, list[Floats]] = {}  # by chain

    def _read(self, model: LocalModel, x: Floats, chain: int, draw: int) -> Floats:
        """Levels, then rows. These get a draw of any variance that the nodes leave."""
        values = model.reader.times(x)
        if model.rows_move:
            noise = Stream(self._seed, chain, 3).normals(draw, self.share.row_numbers.astype(np.int32))
            values += np.sqrt(model.leftover) * np.append(np.zeros(self._cut), noise)
        return values

    def rehearse(self, position: Position) -> None:
        """Note a warm-up draw, to learn each quantity's location and spread."""
        self.trial.add(self._read(position.fit.model, position.x, 0, round(self.trials[0]))[None])
        self.trials += 1

    def begin(self, peers: Team) -> None:
        """Agree on those with the ranks that hold the same part in other teams."""
        trial, count = self.trial._replace(sums=peers.sum(self.trial.sums)), round(peers.total(self.trials[0]))
        (levels, eta), spread = np.split(trial.mean(count), [self._cut]), trial.sd(count)[self._cut :]
        at_mean = self.share.family.log_kernel(eta[self._observed] + self._rows.offset, self._rows, self._own)
        self.tally = Tally(
            levels=Moments.about(levels),
            positive=np.zeros(levels.size),
            surface=np.zeros(levels.size),
            eta=Moments.about(eta),
            histograms=Histograms.about(eta, spread),
            response=np.zeros(eta.size),
            log_density=Moments.about(at_mean),
            density=np.zeros(at_mean.size),
        )
        self.has_begun = True

    def add(self, chain: int, draw: int, position: Position, report: Report, last: bool) -> None:
        """`last` ends a run of consecutive draws."""
        x, theta, model, eta = position.x, position.fit.theta, position.fit.model, position.fit.sites.eta0
        values = self._read(model, x, chain, draw)
        blurred = model.family.log_kernel(eta + position.shift, model.rows, theta.family) if model.rows_move else None
        self._pending.append((values, self.share.average.dot(x), theta.family, [*theta.free, *report], blurred))
        if self.keeping.most_thinned:
            stride, kept = self.keeping.stride(draw + 1), self.thinned.setdefault(chain, [])
            if stride > self.keeping.stride(max(draw, 1)):
                del kept[1::2]
            if draw % stride == 0:
                kept.append(values[: self._cut].copy())
        if last or len(self._pending) == self.keeping.batch:
            self._summarise(chain, draw + 1 - len(self._pending))

    @property
    def is_up_to_date(self) -> bool:
        """Whether every draw so far is in the tally and the traces."""
        return not self._pending

    def take_traces(self) -> list[Trace]:
        traces, self.traces = self.traces, []
        return traces

    def findings(self, peers: Team, count: int) -> Findings:
        """Collective among `peers` too, whose tallies of `count` draws in all are added to the first one's."""
        for total in self.tally.sums():
            for more in peers.each(total):
                if more is not total:
                    total += more
        summaries = self._summaries(count) if peers.is_root else None
        del self.tally
        return Findings(self.share.level_numbers, self.share.row_numbers, self.thinned, summaries)

    def _summaries(self, count: int) -> Summaries:
        levels, positive, surface, eta, histograms, response, log_density, density = self.tally
        ends = (self.share.family.inverse_link(histograms.quantile(p) + self.share.rows.offset) for p in (0.025, 0.975))
        return Summaries(
            np.array([levels.mean(count), levels.sd(count), positive / count, surface / count]),
            np.array([eta.mean(count), eta.sd(count), response / count, *ends]),
            np.sum(
                [log_density.mean(count), log_density.sd(count) ** 2, np.log(density / count) + log_density.centre],
                axis=1,
            ),
        )

    def _summarise(self, chain: int, first: int) -> None:
        values, averages, owns, scalars, blurred = zip(*self._pending, strict=True)
        self._pending, tally, family = [], self.tally, self.share.family
        levels, eta = (
            np.array([each[: self._cut] for each in values]),
            np.array([each[self._cut :] for each in values]),
        )
        own = {key: np.array([each[key] for each in owns])[:, None] for key in owns[0]}
        whole = eta + self.share.rows.offset
        seen = whole if self._observed.size == whole.shape[1] else whole[:, self._observed]
        log_density = np.array(blurred) if self.share.rows_move else family.log_kernel(seen, self._rows, own)
        average, total = self.team.sum(np.array([averages, log_density.sum(axis=1) + self._constant]))

        tally.levels.add(levels)
        add_positives(levels, tally.positive)
        if self.keeping.has_surface:
            tally.surface[:] += family.inverse_link(levels + average[:, None]).sum(axis=0)
        tally.eta.add(eta)
        tally.histograms.add(eta)
        tally.response[:] += family.inverse_link(whole).sum(axis=0)
        tally.log_density.add(log_density)
        tally.density[:] += exp(log_density - tally.log_density.centre).sum(axis=0)
        rows = self._kept_rows, log_density[:, : self._kept_rows.size].copy()
        self.traces.append(
            Trace(chain, first, self._columns, levels[:, self._tracked], np.column_stack([scalars, total]), *rows)
        )
