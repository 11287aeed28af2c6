"""What `make run` runs: local mode, a worker for reminders.py, and a job three seconds ahead.

Arguments go to `duetime dev`.
"""

import os
import re
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

from reminders import remind

DUETIME = [sys.executable, "-m", "duetime"]


def show(url: str) -> None:
    job = remind.job(user_id=42, text="Hello from three seconds ago").enqueue(delay=timedelta(seconds=3))
    print(f"Scheduled {job.job_id} for {job.run_at.astimezone():%H:%M:%S}. Add your own, or stop with Ctrl-C:")
    body = '{"task": "remind", "payload": {"user_id": 7, "text": "Mine"}, "delay_s": 5}'
    print(f"  curl {url}/queues/emails/jobs -d '{body}'", flush=True)


def main() -> int:
    with subprocess.Popen([*DUETIME, "dev", *sys.argv[1:]], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: server.terminate())
        greeting = server.stdout.readline()
        if url := re.search(r"http://\S+", greeting):
            print(greeting, end="", flush=True)
            os.environ["DUETIME_URL"] = url[0]
            with subprocess.Popen([*DUETIME, "work", "reminders:app"], cwd=Path(__file__).parent) as worker:
                try:
                    show(url[0])
                    sys.stdout.writelines(server.stdout)  # until the server stops
                finally:
                    worker.terminate()
                    server.terminate()
    return server.returncode


if __name__ == "__main__":
    sys.exit(main())
