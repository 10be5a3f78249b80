"""Latent terms. A new one is a file here and a name in `AnyTerm`."""

from typing import Annotated

from pydantic import Field

from gmrfmpi.model.terms.besag import Besag
from gmrfmpi.model.terms.besagproper import BesagProper
from gmrfmpi.model.terms.bym2 import Bym2
from gmrfmpi.model.terms.generic import Generic
from gmrfmpi.model.terms.iid import Iid
from gmrfmpi.model.terms.matern import Matern

AnyTerm = Annotated[Iid | Besag | BesagProper | Bym2 | Generic | Matern, Field(discriminator="model")]
