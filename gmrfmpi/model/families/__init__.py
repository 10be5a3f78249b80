"""Families of observations. A new one is a file here and a name in `AnyFamily`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from gmrfmpi.model.families.base import named
from gmrfmpi.model.families.beta import Beta
from gmrfmpi.model.families.binomial import Binomial
from gmrfmpi.model.families.cox import Cox
from gmrfmpi.model.families.gamma import Gamma
from gmrfmpi.model.families.gaussian import Gaussian
from gmrfmpi.model.families.lgcp import Lgcp
from gmrfmpi.model.families.nbinomial import NegativeBinomial
from gmrfmpi.model.families.poisson import Poisson
from gmrfmpi.model.families.student_t import StudentT
from gmrfmpi.model.families.survival import Exponential, Weibull
from gmrfmpi.model.families.zeros import Hurdle, ZeroInflated

_Counts = Binomial | Poisson | NegativeBinomial | ZeroInflated | Hurdle | Lgcp
_Amounts = Gaussian | StudentT | Gamma | Beta | Exponential | Weibull | Cox
AnyFamily = Annotated[_Counts | _Amounts, Field(discriminator="name"), BeforeValidator(named)]
