"""MiniStack, an AWS emulator that is safe under concurrent requests and can run a `cdk deploy`."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
import trustme
from filelock import FileLock
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class MiniStack:
    url: str
    environment: dict[str, str]  # Points boto3 and the CDK at it.


@pytest.fixture(scope="session")
def ministack_url(tmp_path_factory):
    """Plain HTTP, with no policy enforced. Tests share it, so each needs its own table and queue names."""
    with run_ministack(tmp_path_factory.mktemp("ministack")) as ministack:
        yield ministack.url


@contextmanager
def installing(name, lock_file):
    """Yields `.tools/<name>` and whether it must be filled, which is once per content of the lock file."""
    folder = ROOT / ".tools" / name
    folder.parent.mkdir(exist_ok=True)
    stamp, wanted = folder / "stamp", f"{sys.version}\n{lock_file.read_text()}"
    with FileLock(folder.with_suffix(".lock")):
        stale = not stamp.exists() or stamp.read_text() != wanted
        if stale:
            shutil.rmtree(folder, ignore_errors=True)
        yield folder, stale
        stamp.write_text(wanted)


def install_ministack():
    lock_file = ROOT / "requirements/ministack.txt"
    with installing("ministack", lock_file) as (folder, stale):
        if stale:
            uv = [find_uv_bin(), "--quiet"]
            subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
            subprocess.run([*uv, "pip", "install", "--python", folder, "--requirement", lock_file], check=True)
    return folder / "bin/python"


@contextmanager
def run_ministack(folder, *, enforce_iam=False):
    """Enforcing IAM brings TLS with it, because the policy of the CDK's bootstrap bucket denies plain HTTP."""
    # MiniStack's own command cannot take an open socket, and with TLS it also binds port 443.
    command = [install_ministack(), "-m", "hypercorn", "ministack.app:app", "--workers=0", "--keep-alive=75"]
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    url = f"{'https' if enforce_iam else 'http'}://127.0.0.1:{port}"
    client = {"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_S3": url}
    server = {
        "GATEWAY_PORT": str(port),
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "LAMBDA_EXECUTOR": "local",
        "DOCKER_HOST": f"unix://{folder}/none.sock",  # Or it would remove its old containers from a real daemon.
        "TMPDIR": str(folder),
    }
    trust = ssl.create_default_context()
    if enforce_iam:
        authority, pem = write_certificates(folder)
        trust.load_verify_locations(authority)
        command += ["--certfile", pem, "--keyfile", pem]
        client |= {"AWS_CA_BUNDLE": authority, "NODE_EXTRA_CA_CERTS": authority}
        server |= {"AUTH": "true", "USE_SSL": "1", "MINISTACK_SSL_CERT": pem, "MINISTACK_SSL_KEY": pem}

    log_file = folder / "ministack.log"
    with listener, log_file.open("w") as log:
        process = subprocess.Popen(
            [*command, f"--bind=fd://{listener.fileno()}"],
            pass_fds=[listener.fileno()],
            env=os.environ | client | server,
            cwd=folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        try:
            # The socket already listens, so this waits until the server is up.
            httpx.get(f"{url}/_ministack/health", verify=trust, timeout=120).raise_for_status()
        except httpx.HTTPError as error:
            pytest.fail(f"MiniStack did not start: {error}\n{log_file.read_text()}")
        yield MiniStack(url, client)
    finally:
        os.killpg(process.pid, signal.SIGKILL)  # The group holds its Lambdas, and SIGTERM takes it 30 s.
        process.wait()


def write_certificates(folder):
    authority, authority_file, server_file = trustme.CA(), str(folder / "ca.pem"), str(folder / "server.pem")
    authority.cert_pem.write_to_path(authority_file)
    authority.issue_cert("127.0.0.1", "localhost").private_key_and_cert_chain_pem.write_to_path(server_file)
    return authority_file, server_file
