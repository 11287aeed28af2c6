"""Requests made from the OpenAPI document, valid and not, against a real `duetime dev`."""

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from duetime.api.routes import ROUTES
from tests.support.server import DevServer
from tests.support.world import START

pytestmark = pytest.mark.slow

EXAMPLES = 15
# An unexpected exception is answered as a 503, so the first of these catches it.
CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with (
        DevServer(tmp_path_factory.mktemp("fuzz"), "--manual-clock", START) as server,
        httpx.Client(base_url=server.url, timeout=60) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def schema(http):
    document = http.get("/openapi.json").json()
    document["components"]["schemas"]["LeaseJobs"]["properties"]["wait_s"]["maximum"] = 0.01  # it is real time
    return schemathesis.openapi.from_dict(document)


@pytest.fixture
def existing(http, request):
    """Path parameters that name something, since generated ones would only ever be answered with 404."""
    queue = request.node.callspec.params["route"].handler.__name__
    http.put(f"/schedules/{queue}.report", json={"every_s": 3600}).raise_for_status()
    http.post(f"/queues/{queue}/jobs").raise_for_status()
    [lease] = http.post(f"/queues/{queue}/lease").json()
    return {"queue": queue, "job_id": lease["job_id"], "schedule_id": f"{queue}.report"}


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.handler.__name__)
def test_no_request_fails_the_server_or_is_answered_outside_the_document(http, schema, existing, route):
    operation = schema[route.path][route.method]

    @settings(
        derandomize=True,
        deadline=None,
        max_examples=EXAMPLES,
        suppress_health_check=HealthCheck,
        phases=[Phase.generate],
    )
    @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode), st.booleans())
    def fuzz(case, made_up):
        if not made_up:
            case.path_parameters = {name: existing[name] for name in case.path_parameters}
        case.call_and_validate(base_url=str(http.base_url), checks=CHECKS, timeout=60)

    fuzz()
