"""Report on each day at 06:00 the next morning, in New York.

python daily_report.py            # makes the schedule; safe to run on every deploy
duetime work daily_report:app     # runs it
"""

from datetime import timedelta
from zoneinfo import ZoneInfo

from duetime import App, Run

ZONE = "America/New_York"

app = App()


@app.task("sales-report", queue="reports", timeout=timedelta(minutes=20))
def sales_report(run: Run, region: str) -> None:
    # From the run and not the clock, so that a retry or a backfill still reports on the right day.
    day = run.scheduled_for.astimezone(ZoneInfo(ZONE)).date() - timedelta(days=1)
    print(f"Sales in {region} on {day}", flush=True)


def install() -> None:
    report = sales_report.job(region="east")
    schedule = report.schedule("sales-east", cron="0 6 * * *", time_zone=ZONE, on_missed="run_all")
    print(f"{schedule.schedule_id} runs next at {schedule.next_run_at}")


if __name__ == "__main__":
    install()
