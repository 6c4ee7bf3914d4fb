import math

import pytest

from multikueue.model.errors import FieldError
from multikueue.sandbox.nodes.script import EXIT_CODE, RUN_SECONDS, Script, script_of


def pod(annotations=None, **container):
    return {"metadata": {"annotations": annotations}, "spec": {"containers": [container]}}


@pytest.mark.parametrize(
    ("container", "seconds"),
    [
        ({"command": ["sleep", "30"]}, 30),
        ({"command": ["/bin/sleep"], "args": ["0.5"]}, 0.5),
        ({"command": ["sh", "-c", "sleep 7\n"]}, 7),
        ({"args": ["sleep", "infinity"]}, math.inf),
        ({"command": ["sh", "-c", "sleep 7; train"]}, 2),
        ({}, 2),
    ],
)
def test_only_a_plain_sleep_sets_the_run_time(container, seconds):
    assert script_of(pod(**container)).seconds == seconds


def test_annotations_come_before_the_command():
    annotated = pod({RUN_SECONDS: "1.5", EXIT_CODE: "255"}, command=["sleep", "30"])
    assert script_of(annotated) == Script(1.5, 255, 0)


@pytest.mark.parametrize(
    ("name", "text"), [(RUN_SECONDS, "-1"), (RUN_SECONDS, "nan"), (EXIT_CODE, "256")]
)
def test_a_bad_annotation_is_named(name, text):
    with pytest.raises(FieldError, match=name):
        script_of(pod({name: text}))
