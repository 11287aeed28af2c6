import json
import sys

import pytest

from tests.client.server import refused, reply, unavailable

NASTY = "\x1b[2J\x9b31m\x07\r\u202e[/x][red]:smile:"


def is_only_text(text):
    return text.replace("\n", "").isprintable()


@pytest.fixture
def nasty_job(client):
    job = client.create_job("q", {NASTY: NASTY}, task=NASTY, key=NASTY)
    client.lease("q", worker=NASTY)
    client.put_schedule("q", "s", NASTY, cron="@daily", task=NASTY)
    return client.complete(job.job_id, 1, ok=False, error=NASTY)


@pytest.mark.parametrize("as_json", ["", "--json"])
@pytest.mark.parametrize(
    "command", ["jobs list q", "jobs show {}", "jobs payload {}", "schedules list", "schedules show q.s"]
)
def test_users_text_prints_only_as_text(duetime, nasty_job, command, as_json):
    out = duetime(f"{command.format(nasty_job.job_id)} {as_json}").out
    assert is_only_text(out)
    assert "202e[/x][red]:smile:" in out


def test_escaping_does_not_change_what_json_means(duetime, nasty_job):
    assert duetime(f"jobs show {nasty_job.job_id} --json").json == json.loads(nasty_job.raw)


def test_other_scripts_print_as_they_are(duetime, client):
    client.create_job("q", task="日次\u3000レポート")
    assert "日次\u3000レポート" in duetime("jobs list q").out


def test_a_servers_error_prints_only_as_text(duetime, server):
    server.faults = [reply(409, json={"error": {"code": "conflict", "message": NASTY + "\nsecond line"}})]
    err = duetime("jobs show q.x").err
    assert (is_only_text(err), err.count("\n")) == (True, 1)


@pytest.mark.parametrize(("width", "last"), [(20, "JOB"), (45, "STATUS"), (80, "ATTEMPTS"), (120, "ERROR")])
def test_a_table_drops_columns_to_fit_and_never_cuts_an_id(duetime, client, terminal, width, last):
    job_id = client.create_job("q").job_id
    client.lease("q")
    client.complete(job_id, 1, ok=False, error="long " * 100)
    terminal(width)
    header, row = duetime("jobs list q").out.splitlines()
    assert (row.split()[0], header.split()[-1], "TASK" in header) == (job_id, last, False)
    assert len(row) <= max(width, len(job_id))


def test_a_pipe_gets_every_column_whole(duetime, client):
    client.create_job("q", task="t" * 128)
    assert duetime("jobs list q").out.splitlines()[1].split()[-2:] == ["t" * 128, "-"]


def test_long_work_shows_progress_on_a_terminal(duetime, client, monkeypatch):
    client.put_schedule("q", "s", cron="@daily")
    client.create_job("q")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    backfill = duetime("schedules backfill q.s --from 2026-12-28 --to 2026-12-31 --json")
    assert ("3/3" in backfill.err, len(backfill.json)) == (True, 3)
    assert duetime("jobs list q").err == ""


@pytest.mark.parametrize(
    ("command", "faults", "code", "problem"),
    [
        ("jobs create q --max-attempts 0", [], 2, "max_attempts"),
        ("schedules preview @sometimes", [], 2, "cron"),
        ("jobs show q.none", [], 3, "no job"),
        ("jobs list none", [], 3, "none named"),
        ("queues list", [refused] * 4, 5, "Cannot reach"),
        ("queues list --json", [unavailable] * 4, 5, "throttling"),
        ("queues list", [reply(403, json={"message": "Forbidden"})], 6, "credentials"),
        ("queues list --url https://127.0.0.1", [], 6, "no AWS credentials"),
        ("queues list --url 127.0.0.1:8750", [], 7, "not an http"),
        ("queues list --url http://127.0.0.1/v1", [], 7, "does not look like"),
        ("queues list", [reply(200, text="<html>")], 7, "does not look like"),
        ("queues list --url=", [], 7, "DUETIME_URL"),
    ],
)
def test_a_failure_is_one_line_and_an_exit_code(duetime, server, monkeypatch, command, faults, code, problem):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    server.faults = list(faults)
    outcome = duetime(command)
    [line] = outcome.err.splitlines()
    assert (outcome.code, outcome.out) == (code, "")
    assert line.startswith("duetime: ")
    assert problem in line
