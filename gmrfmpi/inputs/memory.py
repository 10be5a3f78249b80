"""What an expression learns from the rows that are fitted, so that new rows are coded in the same way."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Memory:
    """Plain data, in the order in which the expression's text asks for it."""

    facts: list[Any] = field(default_factory=list)
    learning: bool = True
    _asked: int = 0

    def fact(self, learn: Callable[[], Any]) -> Any:
        """The result of `learn` on the fitted rows, whether or not these are they."""
        if self.learning:
            self.facts.append(learn())
        self._asked += 1
        return self.facts[self._asked - 1]
