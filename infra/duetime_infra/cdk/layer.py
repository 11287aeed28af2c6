"""The layer that holds Duetime and its libraries, for the construct's own Lambdas and for users' workers."""

from aws_cdk import Annotations
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from duetime_infra.cdk.bundle import bundle


def add_layer(scope: Construct, runtime: lambda_.Runtime, architecture: lambda_.Architecture) -> lambda_.LayerVersion:
    python = runtime.name.removeprefix("python")
    built = bundle(python, architecture.name)
    if not built.compiled:
        Annotations.of(scope).add_info(
            f"Found no Python {python} to compile Duetime's layer with, so cold starts will be slower. "
            f"Install one, for example with: uv python install {python}"
        )
    return lambda_.LayerVersion(
        scope,
        "Layer",
        code=lambda_.Code.from_asset(str(built.zip_file), asset_hash=built.digest),
        compatible_runtimes=[runtime],
        compatible_architectures=[architecture],
    )
