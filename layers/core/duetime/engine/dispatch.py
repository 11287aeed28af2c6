"""A dispatcher's tick: send the next few minutes' jobs to their queues, then sweep behind.

It works from the clock and stored cursors alone, so late, doubled and missing ticks are harmless.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from duetime.engine import firing, ids, items, timers
from duetime.engine.clock import MINUTE, SECOND, minute_of
from duetime.engine.hints import Hint
from duetime.engine.ports import Item, Span
from duetime.engine.records import Cursor, Range
from duetime.engine.store import Store
from duetime.engine.sweep import Sweep
from duetime.engine.timers import LOOK_AHEAD, Timer

RANGE_SHARDS = 8  # part of the stored format: a range's record is found by its first shard
PAGE = 250
TIME_LIMIT = 120 * SECOND  # after which the host must have stopped a dispatcher
SEND_BUDGET = 90 * SECOND
SWEEP_BUDGET = 45 * SECOND  # from the start of the tick, so that the range is free again for the next
SWEEP_LAG = MINUTE + 2 * TIME_LIMIT  # from a bucket's start: past its end, by longer than any writer can live

logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, store: Store, sweep: Sweep) -> None:
        self._store = store
        self._sweep = sweep

    def ranges(self) -> range:
        """The first shard of each range."""
        return range(0, self._store.settings().shards, RANGE_SHARDS)

    def tick(self, first_shard: int) -> None:
        store, clock = self._store, self._store.clock
        started, holder = clock.now(), ids.token(store.random, 10)

        def take(record: Range | None, now: int) -> Range:
            if record and record.holder != holder and now < record.held_until <= now + 2 * TIME_LIMIT:
                return record
            return replace(record or Range(id=str(first_shard)), holder=holder, held_until=now + TIME_LIMIT)

        record = store.update_one(Range, str(first_shard), take).after
        if record.holder != holder:
            return
        sent = self._cursors(first_shard, record.sent, minute_of(started + LOOK_AHEAD))
        swept = self._cursors(first_shard, record.swept, minute_of(started - SWEEP_LAG))

        def give_back(latest: Range | None, now: int) -> Range:
            return latest if latest and latest.holder != holder else Range(id=record.id, sent=sent, swept=swept)

        try:
            self._walk(sent, lambda: minute_of(clock.now() + LOOK_AHEAD), self._send, started + SEND_BUDGET)
            last = min([minute_of(clock.now() - SWEEP_LAG), *(cursor.minute - 1 for cursor in sent.values())])
            self._walk(swept, lambda: last, self._sweep.check, started + SWEEP_BUDGET)
        finally:
            store.update_one(Range, record.id, give_back)

    def next_work_at(self) -> int | None:
        """The time of the first tick that may have something to do, for a host that wants to leave out idle ones."""
        times = []
        for first_shard in self.ranges():
            if not (record := self._store.get(Range, str(first_shard))):
                return self._store.clock.now()
            for cursors, lag in ((record.sent, -LOOK_AHEAD), (record.swept, SWEEP_LAG)):
                minutes = (timers.next_bucket(self._store.table, shard, at.minute) for shard, at in cursors.items())
                times += [minute * MINUTE + lag for minute in minutes if minute is not None]
        return min(times, default=None)

    def _cursors(self, first_shard: int, stored: dict[int, Cursor], last: int) -> dict[int, Cursor]:
        settings = self._store.settings()
        cursors = dict(stored)
        for shard in range(first_shard, min(first_shard + RANGE_SHARDS, settings.shards)):
            cursor = cursors.setdefault(shard, Cursor(settings.first_minute(shard)))
            if cursor.minute > last + 2:  # the clock has been set back, so new items would land behind the cursor
                cursors[shard] = Cursor(last)
        return cursors

    def _walk(
        self,
        cursors: dict[int, Cursor],
        last_minute: Callable[[], int],
        handle: Callable[[Sequence[Timer], int], None],
        stop_at: int,
    ) -> None:
        """Hands on the due items a page at a time, oldest bucket first. A cursor moves once its page is handled."""
        table = self._store.table
        while True:
            end = last_minute() + 1
            for shard, cursor in cursors.items():
                minute = timers.next_bucket(table, shard, cursor.minute)
                if (minute := end if minute is None else min(minute, end)) > cursor.minute:
                    cursors[shard] = Cursor(minute)
            oldest = min((cursor.minute for cursor in cursors.values()), default=end)
            if oldest >= end:
                return
            shards = [shard for shard, cursor in cursors.items() if cursor.minute == oldest]
            pages = table.query([Span(timers.bucket(shard, oldest), PAGE, cursors[shard].after) for shard in shards])
            if due := [timer for page in pages for item in page if (timer := _decode(item))]:
                try:
                    handle(due, stop_at)
                except firing.OutOfTime:
                    return
            for shard, page in zip(shards, pages, strict=True):
                cursors[shard] = Cursor(oldest, page[-1].key.sort) if len(page) == PAGE else Cursor(oldest + 1)
            if self._store.clock.now() >= stop_at:
                return

    def _send(self, due: Sequence[Timer], stop_at: int) -> None:
        due = [timer for timer in due if not timer.marked and not timer.part]
        self._store.hints.send(Hint(timer.id, timer.run_at) for timer in due if timer.kind == "job")
        firing.fire(self._store, (timer.id for timer in due if timer.kind == "schedule"), stop_at)


def _decode(item: Item) -> Timer | None:
    try:
        return items.load(Timer, item)
    except items.Unreadable as error:
        logger.error("Could not read a due item", extra={"sort_key": item.key.sort, "cause": error.message})
        return timers.from_key(item.key)
