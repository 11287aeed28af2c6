"""The routes for workers. They have a function of their own, so that a flood of creates cannot starve heartbeats."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from duetime_functions import gateway
from duetime_functions.environment import Event


def handler(event: Event, context: LambdaContext) -> Event:
    return gateway.handle("worker_api", event, context)
