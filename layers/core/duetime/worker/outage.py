"""A call that keeps failing: how long to pause, and two lines in the log however long it lasts."""

from random import uniform

from duetime.errors import DuetimeError
from duetime.worker.logs import as_line, logger

FIRST_PAUSE_S = 0.2
LONGEST_PAUSE_S = 3


class Outage:
    def __init__(self, action: str) -> None:
        self._action = action
        self._failing = False
        self._ceiling_s = FIRST_PAUSE_S

    def failed(self, error: DuetimeError) -> None:
        if not self._failing:
            logger.warning("Could not %s, and will keep trying. %s", self._action, as_line(error.message))
        self._failing = True

    def passed(self) -> None:
        if self._failing:
            logger.info("Able to %s again", self._action)
        self._failing, self._ceiling_s = False, FIRST_PAUSE_S

    def pause_s(self) -> float:
        ceiling_s, self._ceiling_s = self._ceiling_s, min(2 * self._ceiling_s, LONGEST_PAUSE_S)
        return uniform(ceiling_s / 2, ceiling_s)
