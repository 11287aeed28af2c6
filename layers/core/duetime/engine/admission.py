"""Whether a schedule's run starts, waits its turn or is skipped, as pure functions.

A run that was made ahead is only a pointer. It is judged when it is first claimed, by the schedule as it is then.
"""

from dataclasses import dataclass, replace

from duetime.engine import ids, transitions
from duetime.engine.clock import MINUTE, SECOND
from duetime.engine.records import Job, LastRun, Reason, Run, Schedule, Slot

MAX_CATCH_UP = 1000  # missed runs that `run_all` makes up for
MAX_LINE = 50  # runs that a schedule remembers to wake; the rest look again by themselves


@dataclass(frozen=True, slots=True)
class Case:
    """A due run, and the records that it is judged by. The jobs must have been read after the schedule."""

    job: Job
    run: Run
    schedule: Schedule
    holder: Job | None  # of the slot, unless that is this run
    previous: Job | None  # the run of the firing before
    now: int

    @property
    def slot_freed_at(self) -> int | None:
        """None while the holder is unfinished."""
        if not (self.holder and self.schedule.slot):
            return 0
        return self.schedule.slot.freed_at or self.holder.finished_at if self.holder.ended else None


def previous_id(job: Job, schedule: Schedule) -> str | None:
    firing = schedule.timing.last_before(job.scheduled_for)
    return None if firing is None else ids.run_id(schedule.id, firing)


def next_look(job: Job, now: int) -> int:
    """When a run that waits its turn asks again, in case the message that should wake it is lost."""
    return now + min(max(5 * SECOND, (now - job.run_at) // 4), MINUTE)


def admit(case: Case) -> tuple[Job, Schedule]:
    """The run (admitted, in line, skipped or given another time), and the schedule to store before it."""
    job, run, schedule, now = case.job, case.run, case.schedule, case.now
    policy = schedule.policy
    if run.manual:
        return _take_turn(case, waits=policy.on_overlap != "allow")
    if reason := _outdated(job, schedule):
        return transitions.end(job, "skipped", now, reason), schedule
    if (retimed := retime(job, schedule)).run_at > now:
        return retimed, schedule

    queued = run.in_line or policy.on_overlap == "queue"
    freed_at = case.slot_freed_at
    ready_at = max(job.run_at, now if freed_at is None else freed_at) if queued else job.run_at
    if now - ready_at >= policy.grace_ms:
        skipped = _too_late(job, schedule, now)
        case = replace(case, schedule=note_miss(job, schedule, now))
        return (
            (transitions.end(job, "skipped", now, "missed"), case.schedule) if skipped else _take_turn(case, waits=True)
        )

    if policy.on_overlap == "skip" and not queued and _overlapped(case):
        return transitions.end(job, "skipped", now, "overlap"), schedule
    catching_up = policy.on_overlap == "skip" or job.scheduled_for <= (schedule.owed or 0)
    return _take_turn(case, waits=queued or (policy.on_missed == "run_all" and catching_up))


def retime(job: Job, schedule: Schedule) -> Job:
    """Follows a change of spread that came after the run was made."""
    if not (job.run and job.awaits_admission) or job.run.manual or job.run.spread_ms == schedule.offset:
        return job
    run_at = max(job.scheduled_for + schedule.offset, schedule.updated_at)
    return replace(job, run_at=run_at, run=replace(job.run, spread_ms=schedule.offset))


def note_miss(job: Job, schedule: Schedule, now: int) -> Schedule:
    """Records that a worker has met a missed run, by owing the latest firing that is due.

    Under `run_once` that run starts however late: a slow queue could otherwise skip every run for ever. Under `run_all`
    every run up to it waits its turn.
    """
    if schedule.policy.on_missed == "skip" or job.scheduled_for <= (schedule.owed or 0):
        return schedule
    latest = schedule.timing.last_before(now - schedule.offset + 1)
    return replace(schedule, owed=latest) if latest is not None and latest > job.scheduled_for else schedule


def note_end(job: Job, schedule: Schedule) -> Schedule:
    """The schedule once this run has ended. If that frees the slot, the first in line is taken off, to be woken."""
    noted = replace(schedule, line=tuple(entry for entry in schedule.line if entry[1] != job.id))
    if schedule.slot and schedule.slot.job_id == job.id:
        noted = replace(noted, slot=replace(schedule.slot, freed_at=job.finished_at))
    if noted.line and (not noted.slot or noted.slot.freed_at is not None):
        noted = replace(noted, line=noted.line[1:])
    if schedule.last_run and schedule.last_run.job_id == job.id:
        noted = replace(noted, last_run=last_run(job))
    if job.state == "succeeded":
        noted = replace(noted, last_success_at=max(job.finished_at or 0, noted.last_success_at or 0))
    return schedule if noted == schedule else noted


def last_run(job: Job) -> LastRun:
    return LastRun(
        job_id=job.id, scheduled_for=job.scheduled_for, state=job.state, reason=job.reason, finished_at=job.finished_at
    )


def _outdated(job: Job, schedule: Schedule) -> Reason | None:
    if schedule.deleted_at is not None or job.run_at <= schedule.created_at:
        return "deleted"
    if schedule.paused or job.run_at <= (schedule.resumed_at or 0):
        return "paused"
    return None if schedule.timing.fires_at(job.scheduled_for) else "changed"


def _too_late(job: Job, schedule: Schedule, now: int) -> bool:
    if schedule.policy.on_missed == "skip":
        return True
    later_firings = schedule.timing.count(job.scheduled_for, now - schedule.offset)
    if schedule.policy.on_missed == "run_once":
        return later_firings > 0 and job.scheduled_for != schedule.owed
    return later_firings >= MAX_CATCH_UP


def _overlapped(case: Case) -> bool:
    slot, freed_at = case.schedule.slot, case.slot_freed_at
    if not slot or (freed_at is not None and freed_at <= case.job.run_at):
        return False
    return case.schedule.policy.on_missed != "run_all" or (slot.on_time and slot.taken_at < case.job.run_at)


def _take_turn(case: Case, *, waits: bool) -> tuple[Job, Schedule]:
    job, run, schedule, previous, now = case.job, case.run, case.schedule, case.previous, case.now
    place = (job.scheduled_for, job.id)
    busy = case.slot_freed_at is None
    behind = not run.manual and previous is not None and previous.awaits_admission and previous.run_at <= job.run_at
    if waits and (busy or behind):
        line = tuple(sorted({*schedule.line, place}))[:MAX_LINE]
        if not behind and line != schedule.line:
            schedule = replace(schedule, line=line)
        return job if run.in_line else replace(job, run=replace(run, in_line=True)), schedule

    # Where overlap is allowed, a busy slot stays with its holder, so that runs in line are not put off for ever.
    on_time = not run.manual and now - job.run_at < schedule.policy.grace_ms
    schedule = replace(
        schedule,
        slot=schedule.slot if busy else Slot(job_id=job.id, taken_at=now, on_time=on_time),
        line=tuple(entry for entry in schedule.line if entry != place),
        last_run=LastRun(job_id=job.id, scheduled_for=job.scheduled_for),
    )
    return replace(job, work=schedule.work, run=replace(run, admitted=True, in_line=False)), schedule
