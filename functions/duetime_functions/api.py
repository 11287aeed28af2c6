"""The routes for services and operators."""

from aws_lambda_powertools.utilities.typing import LambdaContext

from duetime_functions import gateway
from duetime_functions.environment import Event


def handler(event: Event, context: LambdaContext) -> Event:
    return gateway.handle("api", event, context)
