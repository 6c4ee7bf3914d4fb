import json
import logging

import pytest

from multikueue.telemetry.logs import formatter
from tests.support.logs import records

HOSTILE = 'a "b" level=error\ntime=forged \x1b[2J \\'


def line(log_format, **extra):
    record = logging.makeLogRecord({"msg": "about %s", "args": (HOSTILE,), "levelname": "INFO"})
    record.__dict__.update(extra)
    return formatter(log_format).format(record)


@pytest.mark.parametrize("log_format", ["logfmt", "json"])
def test_a_users_text_stays_on_one_line_with_no_control_character(log_format):
    assert line(log_format, job=HOSTILE, names=[HOSTILE]).isprintable()


def test_a_users_text_adds_no_field():
    [fields] = records(line("logfmt", job=HOSTILE))
    assert list(fields) == ["time", "level", "msg", "job"] and fields["level"] == "info"


def test_json_has_each_field_as_it_was_given():
    fields = json.loads(line("json", job=HOSTILE, attempt=2))
    assert fields.pop("time").endswith("Z")
    assert fields == {"level": "info", "msg": f"about {HOSTILE}", "job": HOSTILE, "attempt": 2}
