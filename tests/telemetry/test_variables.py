"""The `OTEL_*` variables mean what OpenTelemetry's specification says."""

import asyncio
import os
import random
import socket
import uuid
from contextlib import ExitStack

import pytest

from multikueue.host.ports import LOOPBACK
from multikueue.model.errors import Problem
from multikueue.telemetry.logs import at_its_own_level
from multikueue.telemetry.spans import Span
from multikueue.telemetry.tracing import open_spans
from tests.support.waiting import until
from tests.telemetry.collector import over_http


@pytest.fixture
def otel(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value)

    return set_variables


@pytest.fixture
def silent(otel):
    """The endpoint is one that takes connections and never answers."""
    with socket.create_server((LOOPBACK, 0)) as server:
        otel(EXPORTER_OTLP_ENDPOINT=f"http://{LOOPBACK}:{server.getsockname()[1]}")
        yield


def write_one(spans):
    spans.write(Span("job", spans.root(1, "seed", None), None, 1, 2, {}))


@pytest.mark.parametrize(
    ("variables", "is_on"),
    [
        ({"SDK_DISABLED": "TRUE"}, False),
        ({"TRACES_EXPORTER": "None"}, False),
        ({"TRACES_EXPORTER": "zipkin"}, False),
        ({"EXPORTER_OTLP_ENDPOINT": ""}, False),
        ({"TRACES_EXPORTER": "console, OTLP"}, True),
        ({"SDK_DISABLED": "false", "TRACES_EXPORTER": ""}, True),
    ],
)
def test_what_turns_spans_on_and_off(otel, silent, variables, is_on):
    otel(**variables)
    with open_spans("hub") as spans:
        assert (spans is not None) == is_on


@pytest.mark.parametrize("ratio", [0.1, 0.8])
def test_a_ratio_samples_that_part_of_the_jobs(otel, silent, ratio):
    otel(TRACES_SAMPLER="parentbased_traceidratio", TRACES_SAMPLER_ARG=str(ratio))
    draw = random.Random(0)
    uids = [uuid.UUID(int=draw.getrandbits(128), version=4) for _ in range(2000)]
    with open_spans("hub") as spans:
        sampled = sum(spans.root(uid.int, str(uid), None).trace_flags.sampled for uid in uids)
    assert sampled / len(uids) == pytest.approx(ratio, abs=0.03)


@pytest.mark.parametrize(
    ("variables", "service"),
    [
        ({"SERVICE_NAME": "", "EXPORTER_OTLP_TRACES_PROTOCOL": ""}, "hub"),
        ({"RESOURCE_ATTRIBUTES": "service.name=theirs"}, "theirs"),
        ({"RESOURCE_ATTRIBUTES": "service.name=theirs", "SERVICE_NAME": "first"}, "first"),
    ],
)
async def test_the_service_is_named_as_asked(otel, variables, service):
    async with over_http() as collector:
        otel(EXPORTER_OTLP_ENDPOINT=collector.url, BSP_SCHEDULE_DELAY="1", **variables)
        with ExitStack() as stack:
            write_one(stack.enter_context(open_spans("hub")))
            [span] = await until(lambda: collector.spans)
            await asyncio.to_thread(stack.close)
    assert span.service == service


async def test_the_time_out_is_in_milliseconds_and_a_lost_batch_is_a_warning(otel, silent, caplog):
    otel(EXPORTER_OTLP_TIMEOUT="100", BSP_SCHEDULE_DELAY="1")
    with open_spans("hub") as spans:
        write_one(spans)
        await until(lambda: "Failed to export" in caplog.text)
    assert {each.levelname for each in filter(at_its_own_level, caplog.records)} == {"WARNING"}


@pytest.mark.parametrize(
    "variables",
    [
        {"EXPORTER_OTLP_TIMEOUT": "10s"},
        {"BSP_MAX_QUEUE_SIZE": "10"},
        {"EXPORTER_OTLP_PROTOCOL": "GRPC", "EXPORTER_OTLP_COMPRESSION": "zstd"},
    ],
)
def test_a_value_that_cannot_be_used_is_a_plain_error(otel, silent, variables):
    otel(**variables)
    with pytest.raises(Problem, match="OTEL_"), open_spans("hub"):
        pass
