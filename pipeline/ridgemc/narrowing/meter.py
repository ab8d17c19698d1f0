"""The progress of a search whose length is not known."""

import logging
import math
from collections.abc import Callable

_log = logging.getLogger(__name__)


class Meter:
    """It goes by how far the error has fallen, or the width has grown."""

    def __init__(self, width: int | None, progress: Callable[[float], None]) -> None:
        self._width, self._progress, self._share = width, progress, 0.0
        self._first: float | None = None
        self.goal: float | None = None

    def tell(self, width: int, error: float) -> None:
        _log.debug("%d neurons: error about %.3g", width, error)
        self._first = self._first or error
        if self._width:
            done = (width / self._width) ** 2 / 2
        elif self.goal and self._first > self.goal and error > self.goal:
            done = (
                max(math.log(self._first / error) / math.log(self._first / self.goal), 0) ** 3 / 2
            )
        else:
            done = 0.5
        self._share = max(done, self._share + (0.95 - self._share) / (8 if done >= 0.5 else 50))

    def report(self, _: float) -> None:
        self._progress(self._share)

    def finish(self) -> None:
        self._progress(1.0)
