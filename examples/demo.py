"""What `make run` runs: local mode, a worker, and a job three seconds ahead. Arguments go to `duetime dev`."""

import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress

from http_worker import post, work


def work_until_the_server_stops(url: str) -> None:
    with suppress(OSError):
        work(url, "demo")


def main() -> int:
    command = [sys.executable, "-m", "duetime", "dev", *sys.argv[1:]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: server.terminate())
        greeting = server.stdout.readline()
        if url := re.search(r"http://\S+", greeting):
            print(greeting, end="")
            threading.Thread(target=work_until_the_server_stops, args=[url[0]], daemon=True).start()
            job = post(f"{url[0]}/queues/demo/jobs", {"delay_s": 3, "payload": {"say": "hello"}})
            print(f"Scheduled {job['job_id']} for {job['run_at']}. Add your own, or stop with Ctrl-C:")
            print(f"""  curl {url[0]}/queues/demo/jobs -d '{{"delay_s": 5, "payload": "mine"}}'""", flush=True)
            sys.stdout.writelines(server.stdout)
    return server.returncode


if __name__ == "__main__":
    sys.exit(main())
