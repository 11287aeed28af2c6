"""A worker that speaks only HTTP, with nothing but the standard library: python http_worker.py URL QUEUE"""

import json
import sys
import urllib.request
from typing import Any


def post(url: str, body: dict[str, Any]) -> Any:
    with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
        return json.load(response)


def work(url: str, queue: str) -> None:
    while True:
        for lease in post(f"{url}/queues/{queue}/lease", {"wait_s": 20, "worker": "example"}):
            # Work that takes longer than lease_s must also POST /jobs/{id}/heartbeat.
            print(f"worker: ran {lease['job_id']}, due {lease['run_at']}: {lease['payload']!r}", flush=True)
            post(f"{url}/jobs/{lease['job_id']}/complete", {"attempt": lease["attempt"], "ok": True})


if __name__ == "__main__":
    work(*sys.argv[1:])
