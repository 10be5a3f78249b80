"""Families of observations. A new one is a file here and a name in `AnyFamily`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from gmrfmpi.model.families.binomial import Binomial
from gmrfmpi.model.families.gaussian import Gaussian
from gmrfmpi.model.families.poisson import Poisson


def _named(written: Any) -> Any:
    return {"name": written} if isinstance(written, str) else written


AnyFamily = Annotated[Binomial | Poisson | Gaussian, Field(discriminator="name"), BeforeValidator(_named)]
