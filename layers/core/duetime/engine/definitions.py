"""A schedule's life, as pure functions of the schedule, the request and the time."""

from dataclasses import dataclass, replace

from duetime.engine import cron, ids
from duetime.engine.records import Policy, Schedule, Work
from duetime.engine.timing import Timing
from duetime.errors import InvalidRequest


@dataclass(frozen=True, slots=True, kw_only=True)
class Definition:
    timing: Timing
    policy: Policy
    work: Work
    paused: bool | None = None  # None leaves it as it is


def define(schedule_id: str, definition: Definition, old: Schedule | None, now: int) -> Schedule:
    timing, policy, work = definition.timing, definition.policy, definition.work
    payload_digest = ids.digest(str(work.payload))
    if not old or old.deleted_at is not None:
        _require_a_future(timing, now)
        schedule = Schedule(
            id=schedule_id,
            timing=timing,
            policy=policy,
            work=work,
            payload_digest=payload_digest,
            paused=bool(definition.paused),
            created_at=now,
            updated_at=now,
            fires_after=now,
            slot=old.slot if old else None,  # so that it does not overlap its predecessor's last run
        )
        return _firing_after(schedule, now)

    if payload_digest == old.payload_digest:
        work = replace(work, payload=old.work.payload)
    schedule = replace(old, timing=timing, policy=policy, work=work, payload_digest=payload_digest)
    schedule = old if schedule == old else replace(schedule, updated_at=now)
    if timing.cron != old.timing.cron:
        _require_a_future(timing, now)
    if (timing, schedule.offset) != (old.timing, old.offset):
        # With a spread, a firing can be past while its run is still to come. The edit must not drop that run.
        pending = _upcoming_firing(old, now)
        kept = pending is not None and pending <= now and timing.fires_at(pending)
        fires_after = pending - 1 if pending and kept else now
        schedule = _firing_after(replace(schedule, fires_after=fires_after), fires_after)
    return schedule if definition.paused is None else set_paused(schedule, now, paused=definition.paused)


def set_paused(schedule: Schedule, now: int, *, paused: bool) -> Schedule:
    if paused == schedule.paused:
        return schedule
    if paused:
        return replace(schedule, paused=True, next_firing=None)
    return replace(schedule, paused=False, resumed_at=now, next_firing=_upcoming_firing(schedule, now))


def delete(schedule: Schedule, now: int) -> Schedule:
    return replace(schedule, deleted_at=now, next_firing=None)


def next_run_at(schedule: Schedule, now: int) -> int | None:
    if schedule.paused or schedule.deleted_at is not None:
        return None
    firing = _upcoming_firing(schedule, now)
    return None if firing is None else firing + schedule.offset


def _upcoming_firing(schedule: Schedule, now: int) -> int | None:
    return schedule.timing.first_after(max(schedule.fires_after, now - schedule.offset))


def _firing_after(schedule: Schedule, time: int) -> Schedule:
    return replace(schedule, next_firing=None if schedule.paused else schedule.timing.first_after(time))


def _require_a_future(timing: Timing, now: int) -> None:
    if timing.cron is not None and next(cron.parse(timing.cron, timing.time_zone).after(now), None) is None:
        raise InvalidRequest("cron: every time that it names has passed, so it would never fire. Check the year.")
