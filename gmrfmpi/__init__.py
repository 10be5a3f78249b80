"""Exact Bayesian inference for Gaussian Markov random fields.

Names load on first use, so that the command line can set thread counts before NumPy starts.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gmrfmpi.errors import InputError, StoppedEarly
    from gmrfmpi.field.gmrf import GMRF
    from gmrfmpi.results.comparison import compare
    from gmrfmpi.results.fit import Fit, load
    from gmrfmpi.run.fitting import fit
    from gmrfmpi.solver.cholesky import Cholesky, cholesky

__version__ = "0.3.0"
__all__ = ["GMRF", "Cholesky", "Fit", "InputError", "StoppedEarly", "cholesky", "compare", "fit", "load"]

_HOMES = {
    "GMRF": "field.gmrf",
    "Cholesky": "solver.cholesky",
    "Fit": "results.fit",
    "InputError": "errors",
    "StoppedEarly": "errors",
    "cholesky": "solver.cholesky",
    "compare": "results.comparison",
    "fit": "run.fitting",
    "load": "results.fit",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gmrfmpi' has no attribute {name!r}")
    return getattr(import_module(f"gmrfmpi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
