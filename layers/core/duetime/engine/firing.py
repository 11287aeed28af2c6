"""Making a schedule's runs. Whoever meets the schedule's due item does it, so no run's fate can end the schedule.

A run's id comes from its firing time and is inserted if absent, and the schedule advances only afterwards. So this can
be interrupted, repeated or done twice at once.
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile

from duetime.engine import admission, ids, timers, transitions
from duetime.engine.clock import MINUTE
from duetime.engine.items import Unreadable
from duetime.engine.records import Job, Part, Run, Schedule
from duetime.engine.store import Change, Store, unwrap

OUTAGE = 5 * MINUTE  # a schedule that is this far behind may have too many firings to make a run for each

# How many firings at each end of an outage get a run each. One record stands for those between. This is more than a
# dispatcher that died as the outage began can have made, so none is counted twice.
MISSED_RECORDS = 15

logger = logging.getLogger(__name__)


def fire(store: Store, schedule_ids: Iterable[str]) -> set[str]:
    """Makes every run that is near or overdue, or raises `Unavailable`. Returns the schedules that cannot be read."""
    unreadable = set()
    pending = list(dict.fromkeys(schedule_ids))
    near = timers.last_near(store.clock.now())
    while pending:
        lookup = store.read(Schedule, pending)
        now = store.clock.now()
        plans = []
        for schedule_id in pending:
            try:
                schedule = lookup(schedule_id)
            except Unreadable as error:
                logger.error("Could not read a schedule", extra={"schedule_id": schedule_id, "cause": error.message})
                unreadable.add(schedule_id)
                continue
            if schedule and _is_near(schedule, near):
                plans.append((schedule, *_plan(schedule, near, now)))

        inserts = [(run.id, partial(_insert, schedule, run)) for schedule, runs, _ in plans for run in runs]
        for result in store.update(Job, inserts, new=dict(inserts)):
            if not isinstance(result, Unreadable):
                unwrap(result)
        changes = [Change(schedule, advanced) for schedule, _, advanced in plans]
        results = zip(changes, store.commit(changes), strict=True)
        pending = [change.after.id for change, landed in results if not unwrap(landed) or _is_near(change.after, near)]
    return unreadable


def pointer(schedule: Schedule, job_id: str, scheduled_for: int, run_at: int, run: Run, now: int) -> Job:
    """A run, with the schedule's present settings for show. It takes the ones that count when it starts."""
    work = replace(schedule.work, payload="null") if isinstance(schedule.work.payload, Part) else schedule.work
    return Job(id=job_id, work=work, run_at=run_at, scheduled_for=scheduled_for, created_at=now, run=run)


def _is_near(schedule: Schedule, near: int) -> bool:
    return schedule.wakes_at is not None and schedule.wakes_at <= near


def _plan(schedule: Schedule, near: int, now: int) -> tuple[list[Job], Schedule]:
    """The next runs to make, and the schedule once they are made."""
    timing, offset = schedule.timing, schedule.offset
    first = schedule.next_firing or 0

    def run_for(firing: int, missed_count: int | None = None) -> Job:
        run = Run(spread_ms=offset, missed_count=missed_count)
        run_at = max(firing + offset, schedule.updated_at)
        return pointer(schedule, ids.run_id(schedule.id, firing), firing, run_at, run, now)

    def firings(after: int, until: int) -> Iterator[int]:
        return takewhile(lambda firing: firing <= until, timing.after(after))

    if schedule.outage_ended_at is None or first + offset > schedule.outage_ended_at:
        if first + offset + OUTAGE <= now:
            # Stored before anything is made of it, so that rivals sum up the very same firings.
            return [], replace(schedule, outage_ended_at=now)
        until = near - offset
        runs = [run_for(firing) for firing in firings(first - 1, until)]
    else:
        until = schedule.outage_ended_at - offset
        oldest = list(islice(firings(first - 1, until), MISSED_RECORDS))
        newest = list(
            islice(takewhile(lambda firing: firing > oldest[-1], timing.before(until + 1)), _kept(schedule, until))
        )
        runs = [run_for(firing) for firing in (*oldest, *reversed(newest))]
        if between := timing.count(first - 1, until) - len(runs):
            runs.append(transitions.end(run_for(next(timing.after(oldest[-1])), between), "skipped", now, "missed"))
    return runs, replace(schedule, next_firing=timing.first_after(until), outage_ended_at=None)


def _kept(schedule: Schedule, until: int) -> int:
    """How many of an outage's latest firings get a run each: all that may still start, and a few more."""
    if schedule.policy.on_missed == "run_all":
        return admission.MAX_CATCH_UP
    return min(admission.MAX_CATCH_UP, MISSED_RECORDS + schedule.timing.count(until - schedule.policy.grace_ms, until))


def _insert(schedule: Schedule, run: Job, existing: Job | None, now: int) -> Job:
    return admission.retime(existing, schedule) if existing else run
