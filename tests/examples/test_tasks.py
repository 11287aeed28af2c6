"""The example apps, in the sandbox and then unchanged against local mode."""

import json
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import httpx
import pytest

from duetime import Client
from duetime.testing import Sandbox
from tests.support.server import DevServer
from tests.worker.helpers import PATIENCE_S, settled

EXAMPLES = Path(__file__).parents[2] / "examples"


def load(name):
    spec = spec_from_file_location(name, EXAMPLES / f"{name}.py")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


@pytest.fixture
def reminders():
    return load("reminders")


def test_each_activity_pushes_the_reminder_back(reminders):
    with Sandbox(reminders.app) as box:
        for _ in range(3):
            reminders.record_activity(42)
            box.advance(hours=23)
        assert reminders.mailer.calls == 0
        box.advance(hours=1)
        assert reminders.mailer.calls == 1
        reminders.record_activity(42)
        box.advance(days=3)
    assert len(reminders.mailer.delivered) == 2


def test_one_email_even_if_the_worker_dies(reminders):
    with Sandbox(reminders.app, now="2027-11-14T10:00Z") as box:
        reminders.record_activity(user_id=42)
        box.crash_before_complete(reminders.remind)
        box.advance(hours=24, minutes=5)
    assert (reminders.mailer.calls, len(reminders.mailer.delivered)) == (2, 1)


def test_the_report_covers_each_day_once_across_a_clock_change(capsys):
    report = load("daily_report")
    with Sandbox(report.app, now="2027-11-06T00:00Z") as box:
        report.install()
        box.advance(days=1)
        report.install()
        box.advance(days=2)
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Sales")]
    assert lines == [f"Sales in east on 2027-11-0{day}" for day in (5, 6, 7)]
    assert [job.run_at.hour for job in box.jobs()] == [10, 11, 11]


@pytest.fixture
def client(tmp_path, monkeypatch):
    with DevServer(tmp_path / "data", "--manual-clock", "2027-11-06T00:00:00Z") as server, Client(server.url) as client:
        monkeypatch.setenv("DUETIME_URL", server.url)
        yield client


def python(*arguments):
    subprocess.run([sys.executable, *arguments], cwd=EXAMPLES, check=True)


def advance(client, hours):
    httpx.post(f"{client.url}/dev/clock", json={"advance_s": hours * 3600}, timeout=PATIENCE_S).raise_for_status()


def work_on(client, job, *arguments):
    """Runs a worker until the job has succeeded, and returns what it printed."""
    command = [sys.executable, "-m", "duetime", *arguments]
    with subprocess.Popen(command, cwd=EXAMPLES, stdout=subprocess.PIPE, text=True) as worker:
        try:
            settled(client, job)
        finally:
            worker.terminate()
        assert worker.wait(PATIENCE_S) == 0
        return worker.stdout.read()


@pytest.mark.slow
def test_the_reminder_in_local_mode(client):
    python("-c", "import reminders; reminders.record_activity(42)")
    advance(client, 24)
    [job] = client.list_jobs("emails")
    assert work_on(client, job, "work", "reminders:app") == "To user 42: We miss you!\n"


@pytest.mark.slow
def test_the_report_in_local_mode(client):
    python("daily_report.py")
    advance(client, 10)
    [job] = client.list_runs("reports.sales-east")
    assert work_on(client, job, "work", "daily_report:app") == "Sales in east on 2027-11-05\n"


@pytest.mark.slow
def test_the_shell_worker(client, tmp_path):
    job = client.create_job("archive", {"order": 7})
    work_on(client, job, "exec", "--queue", "archive", "--", "./shell_worker.sh", str(tmp_path))
    assert json.loads((tmp_path / f"{job.job_id}.json").read_text()) == {"order": 7}
