"""Applies the rules of admission to stored runs, and wakes the runs whose turn has come."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from duetime.engine import admission, ids, parts, transitions
from duetime.engine.admission import Case
from duetime.engine.hints import Hint
from duetime.engine.items import Unreadable
from duetime.engine.records import Job, Run, Schedule
from duetime.engine.store import Change, Store
from duetime.errors import DuetimeError, NotFound, Unavailable

logger = logging.getLogger(__name__)

Verdict = tuple[Job, Change[Schedule] | None]


class Gate:
    def __init__(self, store: Store) -> None:
        self._store = store

    def admit(self, jobs: Sequence[Job]) -> list[Job | Unavailable | None]:
        """Each claimed job as it should go on, or None if it lost a race. Takes one run of a schedule at most."""
        verdicts = self._judge([job for job in jobs if job.awaits_admission or (job.run and job.reason == "missed")])
        results: dict[str, Job | Unavailable | None] = {}
        writes: dict[str, Change[Schedule]] = {}
        for job_id, verdict in verdicts.items():
            if isinstance(verdict, Unreadable):
                results[job_id] = verdict
                continue
            results[job_id], change = verdict
            if change and change.changed:
                writes[job_id] = change
        for job_id, landed in zip(writes, self._store.commit(list(writes.values())), strict=True):
            if landed is not True:
                results[job_id] = landed or None

        # A run gets a copy of a long payload, because the schedule's own goes when the schedule is edited.
        starting = [job for job in results.values() if isinstance(job, Job) and job.run and job.run.admitted]
        payloads = parts.read_payloads(self._store.table, starting)
        for job in starting:
            try:
                results[job.id] = parts.join(job, payloads)
            except Unreadable as error:
                results[job.id] = error
        return [results.get(job.id, job) for job in jobs]

    def skips(self, jobs: Sequence[Job]) -> dict[str, Job]:
        """Those of these due jobs that a claim would skip, as skipped. Nothing is owed for them: no worker has come."""
        verdicts = self._judge([job for job in jobs if job.awaits_admission])
        judged = (verdict[0] for verdict in verdicts.values() if not isinstance(verdict, Unreadable))
        return {job.id: job for job in judged if job.ended}

    def ended(self, runs: Sequence[Job]) -> None:
        """Notes the runs' ends on their schedules, and wakes the next. If this fails, those ask again by themselves."""
        store = self._store
        results = store.update(Schedule, [(run.schedule_id or "", partial(_note_end, run)) for run in runs])
        now = store.clock.now()
        next_ids: list[str] = []
        for run, result in zip(runs, results, strict=True):
            if isinstance(result, Unavailable):
                logger.warning("Could not note the end of a run", extra={"job_id": run.id, "cause": result.message})
            if isinstance(result, DuetimeError) or not result.before:
                continue
            schedule = result.after
            next_ids += [entry[1] for entry in result.before.line if entry not in schedule.line]
            firing = schedule.timing.first_after(run.scheduled_for)
            if firing is not None and firing + schedule.offset <= now:
                next_ids.append(ids.run_id(schedule.id, firing))
        with suppress(Unavailable):
            jobs = map(store.read(Job, next_ids), dict.fromkeys(next_ids))
            store.hints.send([Hint(job.id, job.run_at) for job in jobs if job and _in_line(job)])

    def _judge(self, runs: Sequence[Job]) -> dict[str, Verdict | Unreadable]:
        store = self._store
        verdicts: dict[str, Verdict | Unreadable] = {}
        schedule_lookup = store.read(Schedule, (job.schedule_id or "" for job in runs))
        now = store.clock.now()
        open_cases = []
        for job in runs:
            run = job.run or Run()
            try:
                schedule = schedule_lookup(job.schedule_id or "")
            except Unreadable as error:
                verdicts[job.id] = error
                continue
            if not schedule:
                verdicts[job.id] = _orphan(job, run, now), None
            elif job.ended:  # skipped as missed by the sweep, which owes nothing
                verdicts[job.id] = job, Change(schedule, admission.note_miss(job, schedule, now))
            else:
                holder = schedule.slot.job_id if schedule.slot and schedule.slot.job_id != job.id else None
                open_cases.append((job, run, schedule, (holder, admission.previous_id(job, schedule))))

        lookup = store.read(Job, (job_id for *_, others in open_cases for job_id in others if job_id))
        now = store.clock.now()
        for job, run, schedule, others in open_cases:
            try:
                holding, previous = (lookup(job_id) if job_id else None for job_id in others)
            except Unreadable as error:
                verdicts[job.id] = error
                continue
            judged, noted = admission.admit(Case(job, run, schedule, holding, previous, now))
            verdicts[job.id] = judged, Change(schedule, noted)
        return verdicts


def _orphan(job: Job, run: Run, now: int) -> Job:
    """A run that has outlived even its schedule's tombstone. One that someone asked for goes on with what it has."""
    if job.ended:
        return job
    return (
        replace(job, run=replace(run, admitted=True)) if run.manual else transitions.end(job, "skipped", now, "deleted")
    )


def _note_end(run: Job, schedule: Schedule | None, now: int) -> Schedule:
    if not schedule:
        raise NotFound("The run's schedule is gone.")
    return admission.note_end(run, schedule)


def _in_line(job: Job) -> bool:
    return job.run is not None and job.run.in_line and not job.ended
