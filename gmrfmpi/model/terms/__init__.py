"""Latent terms. A new one is a file here and a name in `AnyTerm`."""

from typing import Annotated

from pydantic import Field

from gmrfmpi.model.terms.ar1 import Ar1
from gmrfmpi.model.terms.base import Term
from gmrfmpi.model.terms.besag import Besag
from gmrfmpi.model.terms.besagproper import BesagProper
from gmrfmpi.model.terms.bym import Bym
from gmrfmpi.model.terms.bym2 import Bym2
from gmrfmpi.model.terms.correlated import Correlated
from gmrfmpi.model.terms.exchangeable import Exchangeable
from gmrfmpi.model.terms.generic import Generic
from gmrfmpi.model.terms.iid import Iid
from gmrfmpi.model.terms.leroux import Leroux
from gmrfmpi.model.terms.markov_gp import MarkovGp
from gmrfmpi.model.terms.matern import Matern
from gmrfmpi.model.terms.seasonal import Seasonal
from gmrfmpi.model.terms.walks import Rw1, Rw2

_Areal = Iid | Besag | BesagProper | Leroux | Bym | Bym2
AnyTerm = Annotated[
    _Areal | Rw1 | Rw2 | Ar1 | Seasonal | Correlated | Generic | Matern | MarkovGp, Field(discriminator="model")
]

GROUP_MODELS: dict[str, type[Term]] = {
    each.model_fields["model"].default: each for each in (Exchangeable, Iid, Ar1, Rw1, Rw2, Besag)
}
