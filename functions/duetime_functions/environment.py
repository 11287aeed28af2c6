"""The engine on AWS, set up from the variables that the construct gives each function."""

import os
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import boto3
from aws_lambda_powertools.utilities.typing import LambdaContext

from duetime.backends import aws
from duetime.backends.dynamodb import DynamoTable
from duetime.backends.s3 import S3Files
from duetime.backends.sqs import LONGEST_POLL_S, SqsQueues
from duetime.engine.clock import SECOND, SystemClock
from duetime.engine.core import Engine

Event = dict[str, Any]


@cache
def engine() -> Engine:
    session, clock = boto3.Session(), SystemClock()
    queues = SqsQueues(
        aws.client("sqs", session),
        aws.client("sqs", session, waits_s=LONGEST_POLL_S),
        clock,
        os.environ["DUETIME_QUEUE_PREFIX"],
        os.environ["DUETIME_QUEUES"].split(","),
    )
    table = DynamoTable(aws.client("dynamodb", session), os.environ["DUETIME_TABLE"])
    files = S3Files(lambda: aws.client("s3", waits_s=10), os.environ.get("DUETIME_BUCKET", ""))
    return Engine(table, queues, files, clock, shards=int(os.environ["DUETIME_SHARDS"]))


def time_limit(context: LambdaContext) -> AbstractContextManager[None]:
    return aws.time_limit(context.get_remaining_time_in_millis() / SECOND)
