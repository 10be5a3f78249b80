"""The failures that a user can cause and mend."""

from typing import Any


class InputError(ValueError):
    """Bad input. The message says what is wrong, where, and what to do."""


class UntrustedFitWarning(UserWarning):
    """The chains did not converge, an approximation failed its check, or part of the posterior was out of reach."""


class StoppedEarly(Exception):
    """A signal or the time budget ended a run. The same call resumes it."""


ENDINGS: Any = (InputError, StoppedEarly)  # every rank meets these at the same point
