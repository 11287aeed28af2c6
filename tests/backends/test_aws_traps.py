"""What real AWS does and no emulator will, put on the wire through botocore's hooks."""

import json
from io import BytesIO
from types import SimpleNamespace

import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ReadTimeoutError

from duetime.backends import aws
from duetime.engine.ports import Item, Key, Span, Timed

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def answer(client, operation, status, reply, times=1):
    """Answers the next calls without their reaching the emulator. `reply` makes the body from the request's."""
    left = iter(range(times))

    def respond(params, **_):
        if next(left, None) is not None:
            body = json.dumps(reply(json.loads(params["body"]))).encode()
            response = AWSResponse("", status, {}, SimpleNamespace(stream=lambda: BytesIO(body)))
            return response, json.loads(body)
        return None

    client.meta.events.register(f"before-call.*.{operation}", respond)


def lose_next_reply(client, operation):
    """The call lands, and the SDK, hearing nothing, sends it again."""
    lost = []

    def retry(attempts, **_):
        if not lost:
            lost.append(operation)
            return 0
        return None

    client.meta.events.register_first(f"needs-retry.dynamodb.{operation}", retry)
    return lost


def test_a_write_whose_reply_is_lost_is_known_to_have_landed(on_aws):
    on_aws.advance(0)
    lost = lose_next_reply(on_aws.backends.dynamodb, "PutItem")
    assert on_aws.request("POST", "/queues/mail/jobs", {"idempotency_key": "k"}).status == 201
    lost += lose_next_reply(on_aws.backends.dynamodb, "PutItem") or ["PutItem"]
    assert [lease["attempt"] for lease in on_aws.lease()] == [1]
    assert lost == ["PutItem", "PutItem"]


def test_the_unprocessed_part_of_a_batch_is_sent_again(on_aws):
    dynamodb, items = on_aws.backends.dynamodb, [Item(Key("p", str(number)), "{}") for number in range(3)]
    answer(dynamodb, "BatchWriteItem", 200, lambda request: {"UnprocessedItems": request["RequestItems"]}, 2)
    answer(dynamodb, "BatchGetItem", 200, lambda request: {"UnprocessedKeys": request["RequestItems"]}, 2)
    on_aws.table.put(items)
    assert len(on_aws.table.get([item.key for item in items])) == 3


def test_a_due_item_that_is_never_taken_means_503_and_no_job(on_aws):
    answer(on_aws.backends.dynamodb, "BatchWriteItem", 200, lambda sent: {"UnprocessedItems": sent["RequestItems"]}, 99)
    refused = on_aws.request("POST", "/queues/mail/jobs", {})
    assert (refused.refusal, refused.headers["Retry-After"]) == ((503, "unavailable"), "1")
    assert on_aws.everything("/queues/mail/jobs") == []


def test_a_message_that_sqs_failed_is_sent_again(on_aws):
    failed = {"Failed": [{"Id": "0", "SenderFault": False, "Code": "InternalError"}]}
    answer(on_aws.backends.sqs, "SendMessageBatch", 200, lambda request: failed)
    on_aws.queues.send("mail", [Timed("hello", 0)])
    assert on_aws.queues.depth("mail") == 1


def test_a_job_is_acknowledged_and_runs_though_sqs_is_down(on_aws):
    answer(on_aws.backends.sqs, "SendMessageBatch", 500, lambda request: {"Error": {"Code": "InternalError"}})
    job_id = on_aws.create()
    assert on_aws.lease() == []
    on_aws.advance(300)
    assert [lease["job_id"] for lease in on_aws.lease()] == [job_id]


def test_an_empty_page_with_a_next_key_is_not_the_end(on_aws):
    on_aws.table.put([Item(Key("p", "b"), "{}")])
    empty = {"Items": [], "LastEvaluatedKey": {"pk": {"S": "p"}, "sk": {"S": "a"}}}
    answer(on_aws.backends.dynamodb, "Query", 200, lambda request: empty)
    assert [item.key.sort for item in on_aws.table.query([Span("p", 10)])[0]] == ["b"]


def test_throttling_fails_only_the_entries_that_met_it(on_aws):
    on_aws.advance(0)
    throttled = {"Error": {"Code": "ProvisionedThroughputExceededException"}}
    answer(on_aws.backends.dynamodb, "PutItem", 400, lambda request: throttled)
    results = on_aws.call("POST", "/queues/mail/jobs/batch", {"jobs": [{}] * 3})["results"]
    [error] = [result["error"] for result in results if "error" in result]
    assert "ProvisionedThroughputExceededException" in error["message"]
    assert {lease["job_id"] for lease in on_aws.lease()} == {result.get("job_id") for result in results} - {None}


def test_a_timeout_is_a_503(on_aws):
    def time_out(**_):
        raise ReadTimeoutError(endpoint_url="")

    on_aws.backends.dynamodb.meta.events.register_first("before-send", time_out)
    assert on_aws.request("GET", "/health").refusal == (503, "unavailable")


def test_no_call_starts_that_could_outlast_the_function(on_aws):
    with aws.time_limit(aws.CALL_S - 1):
        refused = on_aws.request("POST", "/queues/mail/jobs/batch", {"jobs": [{}] * 30})
    assert {result["error"]["code"] for result in refused.json["results"]} == {"unavailable"}
    assert on_aws.everything("/queues/mail/jobs") == []


def test_the_engine_reads_the_table_consistently(on_aws):
    reads = []

    def note(params, **_):
        reads.extend(params.get("RequestItems", {"": params}).values())

    for operation in ("BatchGetItem", "Query"):
        on_aws.backends.dynamodb.meta.events.register(f"provide-client-params.dynamodb.{operation}", note)
    on_aws.create()
    on_aws.work()
    on_aws.advance(300)
    assert {read.get("ConsistentRead") for read in reads} == {True}


def test_a_presigned_url_uses_signature_version_4(on_aws):
    assert "X-Amz-Algorithm=AWS4-HMAC-SHA256" in on_aws.call("POST", "/queues/mail/payloads")["upload_url"]
