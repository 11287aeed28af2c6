import asyncio
import os
import threading
from datetime import UTC, datetime, timedelta

import pytest

from duetime import App, GiveUp, Run, Snooze
from duetime.errors import Conflict, InvalidRequest

TEN = datetime(2027, 11, 14, 10, tzinfo=UTC)


def test_a_tasks_limits_go_on_its_jobs_and_schedules(app, box):
    limits = {"max_attempts": 3, "timeout": timedelta(minutes=2), "lease": 10, "backoff_base": 1, "backoff_max": 9}
    call = app.task("name", queue="emails", **limits)(lambda run: None).job()
    for made in (call.enqueue(), call.schedule("hourly", every=timedelta(hours=1))):
        assert (made.task, made.queue, made.max_attempts, made.timeout_s, made.lease_s) == (
            "name",
            "emails",
            3,
            120,
            10,
        )
        assert (made.backoff.base_s, made.backoff.max_s) == (1, 9)


def test_a_key_makes_one_job(app, box):
    call = app.task("name")(lambda run: None).job()
    first = call.enqueue(key="k", delay=60)
    assert call.enqueue(key="k", delay=60) == first
    with pytest.raises(Conflict):
        call.enqueue(key="k", delay=61)
    moved = call.enqueue(key="k", run_at=TEN + timedelta(days=1), on_conflict="replace")
    assert (moved.job_id, moved.run_at) == (first.job_id, TEN + timedelta(days=1))


def test_a_run_says_which_firing_it_is(app, box):
    runs = []
    app.task("name")(lambda run: runs.append(run)).job().schedule("noon", cron="0 12 * * *", spread=600)
    box.advance(hours=3)
    [run], [job] = runs, box.jobs(status="succeeded")
    assert (run.job_id, run.key, run.attempt, run.stop_reason) == (job.job_id, job.job_id, 1, None)
    assert (run.schedule_id, run.scheduled_for) == ("default.noon", TEN + timedelta(hours=2))


def test_async_forms_send_from_another_thread(app, box, monkeypatch):
    task = app.task("name")(lambda run: None)
    threads, send = set(), app.client._http.send
    monkeypatch.setattr(app.client._http, "send", lambda request: threads.add(threading.get_ident()) or send(request))

    async def main():
        return [await task.enqueue_async(), await task.job().schedule_async("daily", cron="@daily")]

    assert [made.task for made in asyncio.run(main())] == ["name", "name"]
    assert threading.get_ident() not in threads


def test_an_unknown_task_fails_and_is_retried_until_a_worker_knows_it(app, box):
    app.task("old")(lambda run: None)
    app.client.create_job("default", task="new")
    box.advance()
    [job] = box.jobs(status="scheduled")
    assert job.last_error == "This worker has no task 'new'. Its tasks are old."
    app.task("new")(lambda run: None)
    box.advance(minutes=1)
    assert box.jobs()[0].status == "succeeded"


def test_an_error_has_its_summary_first_and_the_end_of_its_traceback_last(app, box):
    @app.task("deep")
    def deep(run: Run) -> None:
        try:
            raise KeyError("é\x00" * 10_000)
        except KeyError as error:
            raise ValueError("the real cause") from error

    deep.enqueue()
    box.advance()
    error = box.jobs()[0].last_error
    assert error.startswith("ValueError: the real cause\n\n...")
    assert error.endswith("ValueError: the real cause")
    assert "in deep" in error
    assert "attempts.py" not in error


def generator(run):
    yield


def without_run(user_id: int):
    pass


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda app: app.task(generator), r'Write @app.task\("name"\)'),
        (lambda app: app.task("a", queue="no spaces"), "not a valid name"),
        (lambda app: app.task("a", timeout="5m")(lambda run: None), "timeout: '5m' is not a duration"),
        (lambda app: app.task("a")(generator), "it is a generator"),
        (lambda app: app.task("a")(without_run), "run: Run"),
        (lambda app: app.task("a")(lambda: None), "run: Run"),
        (lambda app: app.task("a")(lambda run, **rest: None), "stored by name"),
        (lambda app: [app.task("a")(lambda run: None) for _ in range(2)], "has one of that name already"),
        (lambda app: Snooze("later"), "is not a duration"),
        (lambda app: Snooze(timedelta(days=2000)), "more than 5 years"),
    ],
)
def test_a_bad_definition_is_explained(app, define, message):
    with pytest.raises(InvalidRequest, match=message):
        define(app)


def test_the_url_is_read_on_first_use_and_a_fork_gets_its_own_client(monkeypatch):
    app = App()
    monkeypatch.setenv("DUETIME_URL", "http://127.0.0.1:1")
    parents = app.client
    assert (parents.url, app.client) == ("http://127.0.0.1:1", parents)
    monkeypatch.setattr(os, "getpid", lambda: 0)
    assert app.client is not parents


@pytest.mark.parametrize(
    ("errors", "status", "failures", "summary"),
    [
        ([Snooze(60), Snooze(3600)], "scheduled", 0, ""),
        ([GiveUp("no such user")], "dead", 1, "GiveUp: no such user"),
        ([ValueError("no address"), Snooze(3600)], "scheduled", 1, "ValueError: no address"),
    ],
)
def test_a_task_group_does_not_hide_what_its_tasks_raise(app, box, errors, status, failures, summary):
    async def fail(error):
        raise error

    @app.task("fan-out")
    async def fan_out(run: Run) -> None:
        async with asyncio.TaskGroup(), asyncio.TaskGroup() as group:
            for error in errors:
                group.create_task(fail(error))

    fan_out.enqueue()
    box.advance()
    [job] = box.jobs()
    assert (job.status, job.failures, (job.last_error or "").partition("\n")[0]) == (status, failures, summary)
    assert failures or job.run_at == TEN + timedelta(hours=1)


def test_a_handler_cannot_close_the_client_that_its_worker_reports_with(app, box):
    @app.task("tidy")
    def tidy(run: Run) -> None:
        with app.client as client:
            client.health()

    tidy.enqueue()
    box.advance()
    assert box.jobs()[0].status == "succeeded"


def test_an_apps_own_client_stays_open_too():
    client = App("http://127.0.0.1:1").client
    client.with_options(retries=0).close()
    assert not client._http.is_closed
