"""The Matérn field that solves (κ² − Δ) τx = white noise, on a lattice or on a mesh of linear elements.

In d dimensions its smoothness is ν = 2 − d/2. With D the Laplacian and V a cell's volume,
Q = τ²V (κ² + D)², where κ = √(8ν) / range and sd² = Γ(ν) / ((4π)^(d/2) κ^(2ν) τ²).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import scipy.sparse as sp
from pydantic import model_validator

from gmrfmpi.arrays import Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.axes import selection
from gmrfmpi.model.blocks import Block, Law, Logdet
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.meshes import AnyMesh, MeshSettings, on_mesh
from gmrfmpi.model.meshing import default_nodes
from gmrfmpi.model.padding import Padded
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Prior, Range
from gmrfmpi.model.terms.base import Term

LONGEST = 10.0  # range, in widths of the data: a longer one looks the same, and Q would lose its accuracy
FEWEST_SIDES = 2.0  # of a triangle at the data, within a range
LEAST_CLEARANCE = 0.4  # ranges from the data to a boundary; there the variance is a quarter too large


@dataclass(frozen=True)
class Whittle(Law):
    size: int
    dimensions: int
    volume: float

    def _constants(self, sd: float, range: float) -> tuple[float, float]:
        """κ² and τ²V."""
        half = self.dimensions / 2
        kappa2 = 8 * (2 - half) / range**2
        return kappa2, self.volume * math.gamma(2 - half) / ((4 * math.pi) ** half * kappa2 ** (2 - half) * sd**2)

    def weights(self, sd: float, range: float) -> Sequence[float]:
        kappa2, scale = self._constants(sd, range)
        return [scale * kappa2**2, 2 * scale * kappa2, scale]

    def root_weights(self, sd: float, range: float) -> Sequence[float]:
        kappa2, scale = self._constants(sd, range)
        return [math.sqrt(scale) * kappa2, math.sqrt(scale), 0.0]

    def log_normaliser(self, logdet: Logdet, sd: float, range: float) -> float:
        kappa2, scale = self._constants(sd, range)
        return self.size / 2 * np.log(scale) + logdet(kappa2)


class Matern(Term):
    model: Literal["matern"] = "matern"
    range: Range = option(None, "the distance at which the correlation is about 0.14")
    mesh: AnyMesh | None = option(None, "without a `lattice`: the [mesh's](matern.md#meshes) size, or your own mesh")
    lonlat: bool = option(
        False,
        "whether `coords` are longitude and latitude in degrees. The field is then on the sphere, and `range` is in km",
    )
    edges: Literal["open", "reflecting"] | None = option(
        None, "[how a lattice ends](matern.md#lattices). By default `open` in a fit, and `reflecting` in a `field`"
    )

    smooth = True

    @model_validator(mode="after")
    def _lattice_or_mesh(self) -> Self:
        if (self.lattice and (self.mesh or self.lonlat)) or (self.edges and not self.lattice):
            raise ValueError("`mesh` and `lonlat` go without a `lattice`, and `edges` with one")
        if len(self.coords or ()) != 2 and (self.lonlat or (self.mesh and not self.mesh.nodes)):
            raise ValueError("`lonlat` and a mesh of your own need two `coords`")
        return self

    def sized_for(self, locations: int) -> Self:
        return self if self.mesh else self.model_copy(update={"mesh": MeshSettings(nodes=default_nodes(locations))})

    def domain(self, name: str, table: Table | None) -> Domain:
        if table and not self.lattice:
            if not 1 <= len(self.coords or ()) <= 2:
                raise InputError("`matern` needs one or two `coords`, such as [x, y], or else a `lattice`.")
            return on_mesh(self.mesh or MeshSettings(), table, self.coords or [], self.bounds, self.lonlat)
        if self.lattice and min(self.lattice) < 2:
            raise InputError("`matern` needs at least 2 cells along each axis. For a line, write `lattice: [n]`.")
        if self.edges == "open" and not table:
            raise InputError("a field is drawn with reflecting edges. Draw a larger one, and cut off its rim.")
        return super().domain(name, table)

    def totals(self, domain: Domain) -> Sparse:
        return domain.mesh.masses[domain.mesh.levels] if domain.mesh else super().totals(domain)

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        lattice = domain.lattice
        width, dimensions = (
            (float(lattice.lengths.max()), len(domain.shape))
            if lattice
            else (domain.mesh.extent, domain.mesh.dimensions)
        )
        reach = Parameter(self.range or Prior("pc", (width / 20, 0.95)), typical=width / 5, pc_power=-dimensions / 2)
        reach = reach._replace(trades_with_sd=True, rival=width / 100)  # so short a range acts as noise
        reach = reach if self._reflects(domain) else reach.cut_off(LONGEST * width)
        return {**super().parameters(domain, scale), "range": reach}

    def _reflects(self, domain: Domain) -> bool:
        return self.edges == "reflecting" or domain.design is None

    def block(self, domain: Domain) -> Block:
        if mesh := domain.mesh:
            D, n = mesh.laplacian, mesh.masses.size
            readout = selection(mesh.levels, n, mesh.masses[mesh.levels] ** -0.5)
            pieces = [sp.eye_array(n, format="csr"), D, D @ D]
            return Block(pieces, Whittle(n, mesh.dimensions, 1.0), readout=readout, determinant=D)
        assert domain.lattice
        dimensions, volume = len(domain.shape), math.prod(domain.lattice.spacing)
        if self._reflects(domain):
            D = domain.lattice.laplacian()
            return Block(
                [domain.identity(), D, D @ D], Whittle(domain.size, dimensions, volume), determinant=domain.lattice
            )
        n = math.prod((padded := Padded(domain.lattice)).shape)
        readout = selection(padded.inner_nodes(), n)
        return Block(
            padded.pieces(), Whittle(n, dimensions, volume), readout=readout, determinant=padded, cells=padded.shape
        )

    def doubts(self, domain: Domain, medians: dict[str, float]) -> list[str]:
        mesh, reach, found = domain.mesh, medians["range"], []
        if mesh and reach < FEWEST_SIDES * mesh.side:
            own = self.mesh and self.mesh.vertices is not None
            how = "or leave `mesh` out" if own else f"for example with `mesh: {{nodes: {4 * mesh.masses.size}}}`"
            found.append(
                f"its range, about {reach:.3g}, is too short for vertices that are {mesh.side:.3g} apart at the "
                f"data. Refine it, {how}."
            )
        if mesh and mesh.clearance < LEAST_CLEARANCE * reach:
            found.append(
                f"the mesh ends {mesh.clearance:.3g} from the data, which inflates the variance at a range of about "
                f"{reach:.3g}. Extend it by a range, or leave `mesh` out."
            )
        return found
