"""Keeps every test, and every process that one starts, away from real AWS accounts."""

import os
import socket

import pytest

pytest_plugins = ["tests.support.ministack", "tests.support.deployment", "tests.support.world"]

LOOPBACK = ("127.0.0.1", "localhost", "::1")
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "CDK_DISABLE_CLI_TELEMETRY": "true",
    "CDK_DISABLE_VERSION_CHECK": "true",
    "JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION": "20",
    "no_proxy": ",".join(filter(None, [*LOOPBACK, os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])),
}


def pytest_configure(config):
    # Not a fixture, so that it also covers code that runs on import.
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    for name in list(os.environ):
        if name.startswith(("AWS_", "CDK_", "DUETIME_")):
            patch.delenv(name)
    for name, value in ENVIRONMENT.items():
        patch.setenv(name, value)

    resolve = socket.getaddrinfo

    def resolve_loopback(host, *args, **kwargs):
        if host not in LOOPBACK:
            pytest.fail(f"Tests talk to loopback only, and this one tried {host!r}.")
        return resolve(host, *args, **kwargs)

    patch.setattr(socket, "getaddrinfo", resolve_loopback)
