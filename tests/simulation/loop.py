"""Virtual time. Each actor is a greenlet that runs until it sleeps, so a seed fixes the whole order of events."""

import heapq
from itertools import count

from greenlet import getcurrent, greenlet


class Loop:
    def __init__(self, now):
        self.now = now
        self._sleepers = []
        self._order = count()
        self._main = getcurrent()

    def spawn(self, function, *arguments, after=0):
        self._wake(greenlet(lambda: function(*arguments), self._main), after)

    def sleep(self, duration):
        self._wake(getcurrent(), duration)
        self._main.switch()

    def run_until(self, time):
        while self._sleepers and self._sleepers[0][0] <= time:
            self.now, _, actor = heapq.heappop(self._sleepers)
            actor.switch()
        self.now = time

    def close(self):
        """Unwinds the actors that are still asleep."""
        while self._sleepers:
            self._sleepers.pop()[2].throw()

    def _wake(self, actor, after):
        heapq.heappush(self._sleepers, (self.now + max(0, int(after)), next(self._order), actor))
