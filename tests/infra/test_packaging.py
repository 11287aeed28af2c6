"""Installs the distribution as a user would, and uses it away from the checkout."""

import json
import shutil
import socket
import subprocess
import sys
import time
import zipfile

import httpx
import pytest
from uv import find_uv_bin

from tests.support.ministack import ROOT

pytestmark = pytest.mark.slow

USERS_APP = """
from aws_cdk import App, Stack, aws_iam as iam
from duetime_infra import Duetime

app = App(outdir="cdk.out")
stack = Stack(app, "Shop")
jobs = Duetime(stack, "Jobs", queues=["emails"])
jobs.grant_work(iam.Role(stack, "Worker", assumed_by=iam.ServicePrincipal("ecs-tasks.amazonaws.com")), "emails")
app.synth()
"""


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def source(request, tmp_path_factory):
    """A URL to install from. It is made from the working tree, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("source")
    if request.param == "wheel":
        run(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", folder, cwd=ROOT)  # By way of the sdist.
        return next(folder.glob("*.whl")).as_uri()
    ignored = shutil.ignore_patterns(".git", *(ROOT / ".gitignore").read_text().replace("/", "").split())
    shutil.copytree(ROOT, folder, ignore=ignored, dirs_exist_ok=True)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run("git", *author, "commit", "--no-verify", "--message=Snapshot", cwd=folder)
    return f"git+{folder.as_uri()}"


def install(requirement, folder):
    run(find_uv_bin(), "venv", "--python", sys.executable, "venv", cwd=folder)
    locked = ["--constraint", ROOT / "requirements/dev.txt"]
    run(find_uv_bin(), "pip", "install", "--python", "venv", *locked, requirement, cwd=folder)
    return folder / "venv/bin"


def get_health(server, port):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health", timeout=60)
        except httpx.ConnectError:
            time.sleep(0.2)
    pytest.fail("duetime dev did not start.")


def test_the_plain_install_has_the_cli_and_local_mode_but_no_cdk(source, tmp_path):
    bin = install(f"duetime @ {source}", tmp_path)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")

    assert "dev" in run(bin / "duetime", "--help", cwd=tmp_path)
    assert {path.parent.name for path in site.glob("duetime*/py.typed")} == {
        "duetime",
        "duetime_functions",
        "duetime_infra",
    }
    assert len(list(site.glob("duetime-*.dist-info/licenses/LICENSE"))) == 1

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([bin / "duetime", "dev", "--port", str(port), "--data", "data"], cwd=tmp_path) as server:
        try:
            assert get_health(server, port).status_code == 200
        finally:
            server.kill()

    refusal = subprocess.run(
        [bin / "python", "-c", "from duetime_infra import Duetime"], capture_output=True, text=True
    )
    assert 'ImportError: The Duetime construct needs the "cdk" extra.' in refusal.stderr


def test_with_the_cdk_extra_a_users_own_stack_synthesises(source, tmp_path, monkeypatch):
    bin = install(f"duetime[cdk] @ {source}", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))  # Or the checkout's layer would be reused.
    run(bin / "python", "-c", USERS_APP, cwd=tmp_path)

    template = json.loads((tmp_path / "cdk.out/Shop.template.json").read_text())
    assert [resource["Type"] for resource in template["Resources"].values()].count("AWS::Lambda::Function") == 4
    (layer,) = (tmp_path / "cdk.out").glob("asset.*.zip")
    with zipfile.ZipFile(layer) as archive:
        assert {"python/duetime/errors.py", "python/duetime_functions/api.py"} <= set(archive.namelist())
