"""The repository's own stack, which cdk.json runs: the construct alone, with its options taken from context."""

import sys
from typing import Any

from aws_cdk import App, CfnOutput, Stack

from duetime_infra.cdk.construct import Duetime
from duetime_infra.cdk.options import InvalidOption


def add_stack(app: App) -> Stack:
    stack = Stack(app, "Duetime", description="Duetime: delayed and recurring jobs")
    duetime = Duetime(stack, "Duetime", **_options(app))
    CfnOutput(stack, "ApiUrl", value=duetime.api_url)
    CfnOutput(stack, "ApiId", value=duetime.api_id)
    return stack


def _options(app: App) -> dict[str, Any]:
    """Context is all text on the command line, but may be lists and numbers in cdk.json."""
    given = {key: app.node.try_get_context(key) for key in ("queues", "python", "arch", "shards")}
    options = {key: value for key, value in given.items() if value is not None}
    options.setdefault("queues", [])
    if isinstance(queues := given["queues"], str):
        options["queues"] = [name.strip() for name in queues.split(",")]
    if isinstance(shards := given["shards"], str) and shards.isdecimal():
        options["shards"] = int(shards)
    if isinstance(python := given["python"], float):
        options["python"] = str(python)
    return options


def main() -> None:
    app = App()
    try:
        add_stack(app)
    except InvalidOption as error:
        sys.exit(f"Bad context: {error} Set it in cdk.json, or with -c NAME=VALUE.")
    app.synth()


if __name__ == "__main__":
    main()
