"""Short exact chains from an approximation's own fit, to measure its error."""

from collections.abc import Iterator

import numpy as np

from gmrfmpi.arrays import Floats3, Ints
from gmrfmpi.inference.mcmc.chain import Sampler
from gmrfmpi.inference.mcmc.warmup import start_chain, warm_up
from gmrfmpi.inference.pool import Pool
from gmrfmpi.inference.search import Mode
from gmrfmpi.model.local import LocalModel
from gmrfmpi.solver.products import Product

CHAINS, WARMUP = 2, 150
LENGTHS = (200, 400, 800, 1600, 3200)  # of each chain, when it is looked at


def exact_draws(model: LocalModel, mode: Mode, pool: Pool, seed: int, effects: Ints) -> Iterator[Floats3]:
    """Collective. Ever longer (chain, draw, quantity) of the fixed effects and then the hyperparameters.

    `effects` has each fixed effect's place among this rank's levels, or −1.
    """
    sampler, chains, here = Sampler(model, seed), {}, effects >= 0
    draws = np.zeros((CHAINS, LENGTHS[-1], effects.size + mode.u.size))
    reader = Product.of(model.reading.rows.matrix(model.layout.size)[effects[here]])
    for length in LENGTHS:
        for number in pool.rounds(CHAINS):
            if number not in chains:
                chains[number] = start_chain(sampler, mode, number)
                list(warm_up(sampler, chains[number], WARMUP + 30 * mode.u.size))
                chains[number].underway, first = None, chains[number].steps
            sampler.take_up(chains[number])
            for draw in draws[number, chains[number].steps - first : length]:
                sampler.step()
                draw[: effects.size][here] = reader.times(sampler.position.x)
                draw[effects.size :] = np.multiply(sampler.position.fit.theta.free, model.team.is_root)
        yield pool.everyone.sum(draws[:, :length].copy())
