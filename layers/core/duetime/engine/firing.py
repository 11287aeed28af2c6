"""Making a schedule's runs. Whoever meets the schedule's due item does it, so no run's fate can end the schedule.

A run's id comes from its firing time and is inserted if absent, and the schedule advances only afterwards. So this can
be interrupted, repeated or done twice at once.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile

from duetime.engine import admission, ids, timers, transitions
from duetime.engine.items import Unreadable
from duetime.engine.records import Job, Part, Run, Schedule
from duetime.engine.store import Change, Store, unwrap

MISSED_RECORDS = 20  # after an outage, how many missed firings get a record each; one more stands for the rest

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
            if schedule and (runs := _runs_to_make(schedule, near, now)):
                plans.append((schedule, runs))

        inserts = [(run.id, partial(_insert, schedule, run)) for schedule, runs in plans for run in runs]
        results = store.update(Job, inserts, new=dict(inserts))
        stored = {
            job_id: unwrap(result).after
            for (job_id, _), result in zip(inserts, results, strict=True)
            if not isinstance(result, Unreadable)
        }
        # What counts is the stored record: a rival may have summed up a different stretch of the same outage.
        advances = [
            Change(schedule, _advanced(schedule, stored.get(runs[-1].id, runs[-1]))) for schedule, runs in plans
        ]
        pending = [
            change.after.id
            for change, landed in zip(advances, store.commit(advances), strict=True)
            if not unwrap(landed) or _is_near(change.after, near)
        ]
    return unreadable


def pointer(schedule: Schedule, job_id: str, scheduled_for: int, run_at: int, run: Run, now: int) -> Job:
    """A run, with the schedule's present settings for show. It takes the ones that count when it starts."""
    work = replace(schedule.work, payload="null") if isinstance(schedule.work.payload, Part) else schedule.work
    return Job(id=job_id, work=work, run_at=run_at, scheduled_for=scheduled_for, created_at=now, run=run)


def _is_near(schedule: Schedule, near: int) -> bool:
    return schedule.wakes_at is not None and schedule.wakes_at <= near


def _runs_to_make(schedule: Schedule, near: int, now: int) -> list[Job]:
    first, timing, offset = schedule.next_firing, schedule.timing, schedule.offset
    if first is None or not _is_near(schedule, near):
        return []

    def run_for(firing: int, run: Run) -> Job:
        run_at = max(firing + offset, schedule.updated_at)
        return pointer(schedule, ids.run_id(schedule.id, firing), firing, run_at, run, now)

    through = _last_to_sum_up(schedule, first, now)
    if through is not None:
        summary = Run(spread_ms=offset, missed_count=timing.count(first - 1, through), missed_through=through)
        return [transitions.end(run_for(first, summary), "skipped", now, "missed")]
    firings = [first, *takewhile(lambda firing: firing + offset <= near, timing.after(first))]
    return [run_for(firing, Run(spread_ms=offset)) for firing in firings]


def _last_to_sum_up(schedule: Schedule, first: int, now: int) -> int | None:
    """After a long outage, the last of the firings that are too old to get a run each."""
    timing, due = schedule.timing, now - schedule.offset
    if first + schedule.policy.grace_ms > due:
        return None
    keep = admission.MAX_CATCH_UP
    if schedule.policy.on_missed != "run_all":
        keep = min(keep, MISSED_RECORDS + timing.count(due - schedule.policy.grace_ms, due))
    return next(islice(takewhile(lambda firing: firing >= first, timing.before(due + 1)), keep, None), None)


def _insert(schedule: Schedule, run: Job, existing: Job | None, now: int) -> Job:
    return admission.retime(existing, schedule) if existing else run


def _advanced(schedule: Schedule, last: Job) -> Schedule:
    covered = (last.run and last.run.missed_through) or last.scheduled_for
    return replace(schedule, next_firing=schedule.timing.first_after(covered))
