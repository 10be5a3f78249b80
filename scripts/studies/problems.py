"""What the scaling studies run, and what the model expects of it."""

from pathlib import Path

from gmrfmpi.run.config import FitConfig, read_config
from gmrfmpi.run.director import Director
from gmrfmpi.run.memory import Allowance
from gmrfmpi.run.outlook import of_field
from gmrfmpi.run.progress import Progress
from gmrfmpi.solver.forecast import Machine
from gmrfmpi.solver.precision import Structure
from gmrfmpi.solver.stencil import Stencil

LANCASTER = Path(__file__).resolve().parents[2] / "configs" / "lancaster_400.yaml"


def field_matrix(side: int) -> Stencil:
    """The Laplacian + 0.05 I."""
    return Stencil.laplacian((side, side), (1.0, 1.0)) + 0.05 * Stencil.identity((side, side))


def fit_settings(side: int, ranks: int) -> FitConfig:
    """One short chain of the Lancaster example, split over all ranks."""
    inference = f"inference={{chains: 1, warmup: 50, draws: 30, ranks_per_chain: {ranks}}}"
    config = read_config(LANCASTER, [f"terms.field.lattice=[{side}, {side}]", inference])
    assert isinstance(config, FitConfig)
    return config.model_copy(update={"output": None})


def modelled(kind: str, side: int, ranks: int, machine: Machine) -> dict[str, dict[str, float]]:
    """As measure.py. The model has no rate for ordering, so that is given in nodes of the largest rank."""
    if kind == "mcmc":
        settings = fit_settings(side, ranks)
        outlook = Director(settings, settings.data, Allowance.stated(ranks, None), None, False, Progress(False)).outlook
    else:
        outlook = of_field(Structure(field_matrix(side), None, ranks), ranks, 1, 1, 0)
    forecast = outlook.forecast
    phases = {
        "ordering": (forecast.nodes.max(), float("nan"), forecast.nodes),
        "factorisation": (*forecast.refactor(machine), forecast.flops),
        "drawing": (*(forecast.half_solve if kind == "mcmc" else forecast.draw)(machine), forecast.stored),
    }
    if kind == "mcmc":
        phases["step"] = (*outlook.step(machine), forecast.flops)
    return {
        name: {"seconds": seconds, "communication": talking / seconds, "balance": work.mean() / work.max()}
        for name, (seconds, talking, work) in phases.items()
    }
