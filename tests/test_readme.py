"""The README's path, as a new user would take it: installed from a wheel, in an empty folder."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.infra.test_packaging import install, run
from tests.support.ministack import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("curl"), reason="The README uses curl.")]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)


def test_the_readme_works_from_a_wheel_in_an_empty_folder(tmp_path, monkeypatch):
    run(find_uv_bin(), "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path / "dist", cwd=ROOT)
    programs = install(f"duetime @ {next(tmp_path.glob('dist/*.whl')).as_uri()}", tmp_path)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    for source in blocks("python"):
        (tmp_path / source.split()[1]).write_text(source)
    run("python", "-c", "import test_tasks; test_tasks.test_the_welcome_survives_a_crash()", cwd=tmp_path)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    session, curls = blocks("sh")[:2]
    session = session.replace("8750", str(port)).replace("duetime dev", f"duetime dev --port {port}")
    monkeypatch.setenv("DUETIME_URL", f"http://127.0.0.1:{port}")
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(["sh", "-ec", session], **options) as shell:
        try:
            assert shell.wait(300) == 0
            assert any(line.startswith("To user 42: Welcome") for line in shell.stdout)
            create, lease, complete = curls.splitlines()
            job_id = json.loads(run("sh", "-c", create, cwd=tmp_path))["job_id"]
            assert [each["job_id"] for each in json.loads(run("sh", "-c", lease, cwd=tmp_path))] == [job_id]
            assert (
                json.loads(run("sh", "-c", complete.replace("JOB_ID", job_id), cwd=tmp_path))["status"] == "succeeded"
            )
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
