import pytest

from tests.client.server import no_fault, refused

DAYS = "schedules backfill q.s --from 2026-12-28 --to 2026-12-31"
TOKYO_MIDNIGHTS = [f"2026-12-{day}T15:00:00.000Z" for day in (27, 28, 29)]


@pytest.fixture
def daily(client):
    return client.put_schedule("q", "s", cron="@daily", time_zone="Asia/Tokyo")


def test_a_schedules_life(duetime):
    put = duetime("schedules put q.s [1.10] --time-zone Asia/Tokyo --task report --cron", "0 6 * * *")
    assert put == (0, "q.s next runs at 2027-01-01T21:00:00Z.\n", "")
    assert "0 6 * * * Asia/Tokyo" in duetime("schedules list").out
    assert "[1.10]" in duetime("schedules show q.s").out
    assert duetime("schedules pause q.s").out == "q.s is paused.\n"
    assert duetime("schedules put q.s --every 90m").out == "q.s is paused.\n"
    assert duetime("schedules resume q.s").out == "q.s next runs at 2027-01-01T01:30:00Z.\n"
    run_id = duetime("schedules trigger q.s --key k --json").json["job_id"]
    assert duetime("schedules trigger q.s --key k").out.startswith(run_id)
    assert duetime("schedules runs q.s").out.splitlines()[1].split()[:2] == [run_id, "enqueued"]
    assert duetime("schedules delete q.s").out == "q.s is deleted.\n"
    assert duetime("schedules list q --json").json == []


def test_put_passes_on_every_option(duetime):
    duetime(
        "schedules put q.s --every 1h --start-at 2027-02-01T00:00Z --end-at 2027-03-01T00:00Z --spread 1m --grace 2m "
        "--on-missed skip --on-overlap allow --paused --max-attempts 3 --timeout 4s --lease 5s --backoff-base 6s "
        "--backoff-max 7s"
    )
    expected = {
        "start_at": "2027-02-01T00:00:00.000Z",
        "end_at": "2027-03-01T00:00:00.000Z",
        "paused": True,
        "every_s": 3600,
        "spread_s": 60,
        "grace_s": 120,
        "on_missed": "skip",
        "on_overlap": "allow",
        "max_attempts": 3,
        "timeout_s": 4,
        "lease_s": 5,
        "backoff": {"base_s": 6, "max_s": 7},
    }
    assert expected.items() <= duetime("schedules show q.s --json").json.items()


def test_preview_shows_the_wall_clock_across_a_change(duetime):
    out = duetime("schedules preview --time-zone America/New_York --after 2027-03-13T00:00Z --count 2", "0 6 * * *").out
    assert out.splitlines()[1:] == [
        "Sat 2027-03-13 06:00 EST  2027-03-13T11:00:00Z",
        "Sun 2027-03-14 06:00 EDT  2027-03-14T10:00:00Z",
    ]


def test_preview_goes_past_the_apis_page(duetime):
    times = duetime("schedules preview @hourly --count 240 --json").json
    assert (len(set(times)), times[-1]) == (240, "2027-01-11T00:00:00.000Z")


def test_a_dry_run_reads_dates_in_the_schedules_zone_and_adds_nothing(duetime, client, daily):
    assert duetime(f"{DAYS} --dry-run --json").json == TOKYO_MIDNIGHTS
    assert "Mon 2026-12-28 00:00 JST" in duetime(f"{DAYS} --dry-run").out
    assert list(client.list_runs("q.s")) == []


def test_an_interrupted_backfill_is_finished_by_repeating_it(duetime, client, server, daily):
    server.faults = [*[no_fault] * 4, *[refused] * 4]
    stopped = duetime(DAYS)
    assert (stopped.code, "not complete" in stopped.err, len(list(client.list_runs("q.s")))) == (5, True, 1)
    assert [run["scheduled_for"] for run in duetime(f"{DAYS} --json").json] == TOKYO_MIDNIGHTS
    assert duetime(DAYS).out.endswith(": 3 enqueued.\n")
    assert len(list(client.list_runs("q.s"))) == 3
    duetime(f"{DAYS} --label again")
    assert len(list(client.list_runs("q.s"))) == 6


def test_two_schedules_backfills_give_handlers_different_keys(duetime, client, daily):
    client.put_schedule("q", "t", cron="@daily", time_zone="Asia/Tokyo")
    runs = duetime(f"{DAYS} --json").json + duetime(f"{DAYS.replace('q.s', 'q.t')} --json").json
    assert len({run["idempotency_key"] for run in runs}) == 6


@pytest.mark.parametrize(
    ("definition", "times"),
    [
        ("--every 7h", ["01:00", "08:00", "15:00", "22:00"]),
        ("--every 10h --start-at 2027-01-01T20:30Z", ["06:30", "16:30"]),
        ("--every 6h --start-at 2027-01-02T07:00Z --end-at 2027-01-02T13:00Z", ["07:00", "13:00"]),
        ("--cron @hourly --start-at 2027-01-02T07:00Z --end-at 2027-01-02T08:00Z", ["07:00", "08:00"]),
        ("--cron @yearly", []),
    ],
)
def test_a_backfill_has_the_times_that_the_schedule_fires_at(duetime, server, definition, times):
    duetime(f"schedules put q.s --paused {definition}")
    server.advance(3 * 86_400)
    found = duetime("schedules backfill q.s --from 2027-01-02 --to 2027-01-03 --dry-run --json").json
    assert found == [f"2027-01-02T{time}:00.000Z" for time in times]


@pytest.mark.parametrize(
    ("span", "problem"),
    [
        ("--from 2026-12-28 --to 2027-01-05", "still to come"),
        ("--from 9999-12-30 --to 9999-12-31", "still to come"),
        ("--from 2026-12-28 --to 2026-12-28", "later --to"),
        ("--from 2026-12-28 --to 2026-12-31 --max-runs 2", "more than 2 runs"),
        ("--from 2026-02-30 --to 2026-12-31", "not a date"),
        ("--from yesterday --to 2026-12-31", "--from"),
    ],
)
def test_a_doubtful_backfill_adds_nothing(duetime, client, daily, span, problem):
    code, _, err = duetime(f"schedules backfill q.s {span}")
    assert (code, problem in err, list(client.list_runs("q.s"))) == (2, True, [])
