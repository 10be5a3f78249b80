"""What one rank keeps of an approximation: sums over the points of its design, and joint draws."""

from typing import NamedTuple

import numpy as np
from scipy import special

from gmrfmpi.arrays import Floats, Floats2, Floats3, Ints
from gmrfmpi.field.gmrf import batches_of
from gmrfmpi.inference.leave_out import leave_out
from gmrfmpi.inference.schemes import Marginals
from gmrfmpi.model.distribution import Share
from gmrfmpi.model.families.quadrature import expected
from gmrfmpi.parallel.streams import Stream
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.recorder import Findings, Keeping, Summaries, Trace, places_of

POINTS = 12  # of the quadrature for responses and criteria
GOLDEN = 0.6180339887498949


class Mixed(NamedTuple):
    """From a rank of the first team."""

    findings: Findings
    trace: Trace
    components: Floats3  # the mean, sd and skewness, by point, of the tracked levels in `trace`
    left_out: Floats2 | None  # log CPO, PIT and doubt, at the rows with a response
    effective: float  # this rank's part of the effective number of parameters


class Mixer:
    """Its methods are collective in the team."""

    def __init__(
        self, share: Share, keeping: Keeping, weights: Floats, near: Floats, draws: int, seed: int, cpo: bool
    ) -> None:
        """`near` is a value near the mean of each level and then each row, the same in every team."""
        self._share, self._keeping, self._weights, self._near, self._cpo = share, keeping, weights, near, cpo
        self._cut, self._stream = share.level_numbers.size, Stream(seed, 0, 4)
        self.tracked = places_of(keeping.tracked, share.level_numbers)
        self._own = self.tracked[self.tracked >= 0]
        shares = (np.arange(draws) * GOLDEN + 0.5) % 1  # every run and stride of draws has the points in proportion
        self.point_of_draw = np.minimum(weights.cumsum().searchsorted(shares), weights.size - 1)
        self._stride, observed = keeping.stride(draws), np.count_nonzero(share.rows.size > 0)
        kept = len(range(0, draws if keeping.most_thinned else 0, self._stride))
        shapes = {
            "powers": (3, near.size),
            "positive": (self._cut,),
            "surface": (self._cut,),
            "response": (near.size - self._cut,),
            "kernel": (3, observed),
            "left_out": (3, observed * cpo),
            "effective": (1,),
            "components": (3, weights.size, self._own.size),
            "tracked": (draws, self._own.size),
            "thinned": (kept, self._cut),
            "log_kernels": (draws, observed * keeping.pointwise),
        }
        self._sums = {name: np.zeros(shape) for name, shape in shapes.items()}
        self._levels = np.zeros((2, observed))  # of the log kernel and log CPO, so that their exponentials are safe

    def calibrate(self, found: Marginals) -> None:
        """With a point that is the same in every team."""
        model = found.belief.fit.model
        self._levels[0] = model.family.log_kernel(*found.belief.at(0.0))
        if self._cpo:
            self._levels[1] = leave_out(found.belief)[0]

    def add(self, point: int, found: Marginals) -> None:
        (belief, mean, variance, skewness), sums, cut = found, self._sums, self._cut
        weight, gap, sd = self._weights[point], mean - self._near, np.sqrt(variance)
        family, eta = belief.fit.model.family, mean[cut:] + self._share.rows.offset
        sums["powers"] += weight * np.array([gap, gap**2 + variance, gap * (gap**2 + 3 * variance)])
        sums["positive"] += weight * special.ndtr(mean[:cut] / np.maximum(sd[:cut], 1e-300))
        sums["response"] += weight * expected(lambda d: [family.inverse_link(eta + d)], sd[cut:], POINTS)[0]
        sums["components"][:, point] = mean[self._own], sd[self._own], skewness[self.tracked >= 0]
        sums["effective"] += weight * belief.weight @ belief.variance

        def kernels(gaps: Floats) -> list[Floats]:
            """With the row's own site replaced by its likelihood, which rules out much of a normal's tail."""
            logs = family.log_kernel(*belief.at(gaps)) - self._levels[0]
            ratio = np.exp((logs - middle - gaps * (belief.slope - belief.weight * gaps / 2)).clip(max=600.0))
            logs = np.where(ratio > 0, logs, 0.0)
            return [ratio, ratio * logs, ratio * logs**2, ratio * np.exp(logs)]

        middle = family.log_kernel(*belief.at(0.0)) - self._levels[0]
        total, *moments = expected(kernels, np.sqrt(belief.variance), POINTS)
        sums["kernel"] += weight * np.array(moments) / total
        if self._cpo:
            log_cpo, pit, poor = leave_out(belief)
            sums["left_out"] += weight * np.exp(self._levels[1] - log_cpo) * [np.ones(pit.size), pit, poor]
        self._draw(np.flatnonzero(self.point_of_draw == point), found)

    def _draw(self, numbers: Ints, found: Marginals) -> None:
        fit, sums, cut = found.belief.fit, self._sums, self._cut
        model, readout = fit.model, self._share.readout
        for batch in (numbers[places] for places in batches_of(numbers.size, self._keeping.nodes)):
            noise = np.array([self._stream.normals(number, model.layout.counters) for number in batch.tolist()])
            gaps = fit.gaussian.unwhiten(noise)
            levels, kept = (readout @ gaps.T).T + found.mean[:cut], batch % self._stride == 0
            sums["tracked"][batch] = levels[:, self._own]
            if self._keeping.most_thinned:
                sums["thinned"][batch[kept] // self._stride] = levels[kept]
            if self._keeping.pointwise:
                shifts = map(model.A.times, gaps)
                sums["log_kernels"][batch] = [model.family.log_kernel(*found.belief.at(each)) for each in shifts]
            if self._keeping.has_surface:
                average = model.team.sum((gaps + found.belief.x) @ self._share.average)
                sums["surface"] += model.family.inverse_link(levels + average[:, None]).sum(axis=0)

    def finish(self, peers: Team, scalars: Floats2) -> Mixed | None:
        """Collective among `peers` too. `scalars` are each point's hyperparameters."""
        sums, share, cut = {name: peers.sum(each) for name, each in self._sums.items()}, self._share, self._cut
        if not peers.is_root:
            return None
        (gap, second, third), (mean_log, squares, density) = sums["powers"], sums["kernel"]
        mean, sd = self._near + gap, np.sqrt(np.maximum(second - gap**2, 1e-200))
        skewness = ((third - 3 * gap * second + 2 * gap**3) / sd**3).clip(-1, 1)
        ends = (mean + sd * (z + skewness * (z * z - 1) / 6) for z in special.ndtri([0.025, 0.975]))  # Cornish-Fisher
        summaries = Summaries(
            np.array([mean[:cut], sd[:cut], sums["positive"], sums["surface"] / self.point_of_draw.size]),
            np.array(
                [
                    mean[cut:],
                    sd[cut:],
                    sums["response"],
                    *(share.family.inverse_link(each[cut:] + share.rows.offset) for each in ends),
                ]
            ),
            np.sum([mean_log + self._levels[0], squares - mean_log**2, np.log(density) + self._levels[0]], axis=1),
        )
        findings = Findings(share.level_numbers, share.row_numbers, {0: list(sums["thinned"])}, summaries)
        columns = np.column_stack([scalars, np.arange(len(scalars))])[self.point_of_draw]
        rows = self._keeping.rows_of(share), sums["log_kernels"]
        trace = Trace(0, 0, np.flatnonzero(self.tracked >= 0), sums["tracked"], columns, *rows)
        total, pit, poor = sums["left_out"]
        left_out = np.array([self._levels[1] - np.log(total), pit / total, poor / total > 0.1]) if self._cpo else None
        return Mixed(findings, trace, sums["components"], left_out, float(sums["effective"][0]))
