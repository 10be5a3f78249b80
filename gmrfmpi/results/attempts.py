"""Work on figures, whose failure must never cost a fit its results."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from gmrfmpi.inputs.messages import clip

Made = TypeVar("Made")


def attempt(what: str, work: Callable[[], Made], failures: list[str]) -> Made | None:
    """None if it fails, and a sentence is then added to `failures`."""
    try:
        with np.errstate(all="ignore"):
            return work()
    except Exception as error:
        failures.append(f"{what} could not be made ({type(error).__name__}: {clip(error, 200)}).")
        return None
