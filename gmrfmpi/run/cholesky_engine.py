"""`engine: cholesky`: draws from gmrfmpi's own factor."""

from gmrfmpi.errors import InputError
from gmrfmpi.field.share import Definition, FieldShare
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.config import FieldConfig
from gmrfmpi.run.engine import Field, Source
from gmrfmpi.run.memory import Allowance
from gmrfmpi.run.outlook import factor_size, of_field
from gmrfmpi.run.petsc_engine import suggestion
from gmrfmpi.run.plan import useful_threads
from gmrfmpi.run.progress import Progress
from gmrfmpi.solver.precision import Precision, Structure


class CholeskyEngine:
    def __init__(self, field: Field, config: FieldConfig, world: Team, room: Allowance, progress: Progress) -> None:
        term = config.field

        def defined() -> tuple[object, Structure, Definition]:
            structure = Structure(Q := field.precision(), term.lattice, room.own.size * config.threads)
            progress.note(factor_size(structure.dissection.outline))
            return Q, structure, Definition.checked(structure.size, None, field.constraints(), term.lattice)

        with term.blamed("field"):
            self._Q, self._structure, self._definition = world.on_root(defined) or (None,) * 3
        self.threads = world.from_root(lambda: self._plan(field, config, room))

    def _plan(self, field: Field, config: FieldConfig, room: Allowance) -> int:
        """Returns the threads to use."""
        structure, ranks, constraints = self._structure, room.own.size, min(self._definition.exact.pins.size, 1)
        useful = useful_threads(structure.dissection.outline.work.cycles.sum(), ranks, config.threads)
        for threads in sorted({max(useful >> shift, 1) for shift in range(8)}, reverse=True):  # fewer need less
            self._outlook = of_field(structure, ranks, threads, config.draws, constraints)
            if room.admits(needs := self._outlook.needs):
                return threads
        refusal = room.refusal(needs, lambda more: of_field(structure, more, 1, config.draws, constraints).needs)
        raise InputError(f"{refusal}{suggestion(field, config, room)}")

    def prediction(self) -> str:
        return self._outlook.described()

    def source(self, team: Team) -> Source:
        share = FieldShare(Precision(team, self._Q, self._structure), self._definition)
        return Source(share.size, share.draws, share.layout.slab)
