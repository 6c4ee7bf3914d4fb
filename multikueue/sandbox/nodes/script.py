"""What a simulated pod does, read from its annotations."""

import re
from dataclasses import dataclass

from multikueue.model.errors import FieldError
from multikueue.model.objects import Object, annotations_of

RUN_SECONDS = "multikueue.dev/simulated-seconds"
EXIT_CODE = "multikueue.dev/simulated-exit-code"
STOP_SECONDS = "multikueue.dev/simulated-stop-seconds"
IMAGE = "multikueue.dev/simulated-image"

_DEFAULT_SECONDS = 2.0
_SECONDS = r"[0-9]+(?:\.[0-9]+)?|infinity"
_EXIT_CODE = r"25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9]"
_SLEEP = re.compile(rf"(?:(?:\S*/)?(?:ba)?sh -c )?(?:\S*/)?sleep ({_SECONDS})s?")


@dataclass(frozen=True)
class Script:
    seconds: float
    exit_code: int
    stop_seconds: float
    """How long it takes to obey SIGTERM."""
    lacks_image: bool = False


def script_of(pod: Object) -> Script:
    notes = annotations_of(pod)
    return Script(
        seconds=seconds_in(notes, RUN_SECONDS, _longest_sleep(pod)),
        exit_code=int(annotated(notes, EXIT_CODE, _EXIT_CODE, "an exit code from 0 to 255") or 0),
        stop_seconds=seconds_in(notes, STOP_SECONDS, 0),
        lacks_image=annotated(notes, IMAGE, "present|missing", "present or missing") == "missing",
    )


def annotated(annotations: dict[str, str], name: str, pattern: str, expected: str) -> str | None:
    text = annotations.get(name)
    if text is not None and not re.fullmatch(pattern, text):
        raise FieldError(f"metadata.annotations[{name}]", f"{text!r} is not {expected}")
    return text


def seconds_in(annotations: dict[str, str], name: str, default: float) -> float:
    return float(annotated(annotations, name, _SECONDS, "a number of seconds") or default)


def _longest_sleep(pod: Object) -> float:
    commands = (
        " ".join([*container.get("command", ()), *container.get("args", ())]).strip()
        for container in pod["spec"]["containers"]
    )
    sleeps = filter(None, map(_SLEEP.fullmatch, commands))
    return max((float(sleep[1]) for sleep in sleeps), default=_DEFAULT_SECONDS)
