"""The command's arguments and its help. Only --schema loads anything heavy."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from gmrfmpi import __version__
from gmrfmpi.errors import InputError

USAGE = """\
[mpirun -n P] gmrf-sample CONFIG [--set KEY.PATH=VALUE]... [--output DIR]
                                 [--overwrite] [--dry-run [--ranks P]]
       gmrf-sample --help | --version | --schema"""

PURPOSE = """\
Fit a latent Gaussian model, by exact MCMC or an approximation such as INLA,
or draw from a Gaussian Markov random field."""

LESSON = """\
a config that fits a model (counts in districts, smoothed over neighbours):
  data: districts.csv                    # a row for each observation
  formula: cases ~ 1 + poverty           # the response and fixed effects
  family: {name: poisson, exposure: expected}
  terms:                                 # the random effects
    district: {model: bym2, graph: district_edges.csv}
  seed: 1

a config that draws from a field:
  field: {model: matern, lattice: [100, 100], range: 20, sd: 1}
  draws: 10

commands to try:
  gmrf-sample fit.yaml --dry-run         check it, and show the priors
  gmrf-sample fit.yaml                   sample until the chains converge
  gmrf-sample fit.yaml --set inference.method=inla --output results/inla
  mpirun -n 4 gmrf-sample fit.yaml       the same fit on four ranks

outputs, by default in results/NAME beside NAME.yaml:
  report.html     open this first: the model, a verdict, tables and figures
  summary.csv     each parameter's mean, sd, quantiles, ESS and R-hat
  fitted.csv      each data row's fitted value and interval
  predicted.csv   the same at new rows, if the config has `predict`
  posterior.nc    the draws, for gmrfmpi.load or ArviZ
  run.json        the resolved config, versions, times, DIC and WAIC
  draws.h5        a field's draws; with run.json, its only output

exit status:
  0    done
  1    a fault in gmrfmpi or the system, with a traceback
  2    bad input, or too little memory or disk; no result was written
  3    results were written, but should not be trusted; the message says why
  75   stopped by SIGTERM, SIGUSR1 or checkpoint.stop_after; the same command
       resumes from the checkpoint
  130  interrupted

In the source, docs/quickstart.md leads from your files to a figure,
docs/reference.md lists every key, and configs/ has examples that run."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See gmrf-sample --help.")


class _PrintSchema(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from gmrfmpi.run.schema import config_schema

        print(json.dumps(config_schema(), indent=1))
        parser.exit()


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="gmrf-sample",
        usage=USAGE,
        description=PURPOSE,
        epilog=LESSON,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("config", type=Path, metavar="CONFIG", help="a YAML file; paths in it are relative to it")
    add("--set", action="append", default=[], metavar="KEY.PATH=VALUE", help="change one setting of the config")
    add("--output", type=Path, metavar="DIR", help="write here, whatever the config says")
    add("--overwrite", action="store_true", help="replace a finished result, or a checkpoint of another run")
    add("--dry-run", action="store_true", help="check the config and its files, predict memory and time, write nothing")
    add("--ranks", type=int, metavar="P", help="with --dry-run: predict for this many ranks")
    add("--version", action="version", version=f"gmrfmpi {__version__}", help="print the version")
    add("--schema", action=_PrintSchema, nargs=0, help="print the config's JSON schema, for an editor")
    return parser.parse_args(argv)
