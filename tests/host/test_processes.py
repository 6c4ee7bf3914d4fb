import signal
import sys

import pytest

from multikueue.host.processes import Child
from multikueue.model.errors import Problem
from tests.support.processes import descendants, is_alive, started_by
from tests.support.waiting import until

OWNER = """
import asyncio, pathlib, sys
from multikueue.host.processes import Child

async def main():
    async with Child("shell", ["sh", "-c", "sleep 600 & wait"], log=pathlib.Path(sys.argv[1])):
        await asyncio.sleep(600)

asyncio.run(main())
"""


async def never():
    return False


def shell(folder, script, **options):
    return Child("shell", ["sh", "-c", script], log=folder / "shell.log", **options)


async def family_once_sleeping(child):
    await until(lambda: any(p.name() == "sleep" for p in descendants(child.pid)))
    return descendants(child.pid)


async def test_children_and_grandchildren_end_when_their_owner_is_killed(tmp_path):
    argv = [sys.executable, "-c", OWNER, tmp_path / "shell.log"]
    async with Child("owner", argv, log=tmp_path / "owner.log") as owner:
        await family_once_sleeping(owner)
        family = started_by(owner)
        owner.send_signal(signal.SIGKILL)
        await until(lambda: not any(map(is_alive, family)))


async def test_stopping_a_child_ends_what_it_started(tmp_path):
    async with shell(tmp_path, "sleep 600 & wait") as child:
        family = await family_once_sleeping(child)
    await until(lambda: not any(map(is_alive, family)))


async def test_a_child_is_asked_to_stop_before_it_is_killed(tmp_path):
    async with shell(tmp_path, "trap 'echo bye; exit' TERM; sleep 600 & wait") as child:
        await family_once_sleeping(child)
    assert child.log.read_text() == "bye\n"


async def test_a_killed_child_starts_again(tmp_path):
    async with shell(tmp_path, "exec sleep 600") as child:
        first = child.pid
        await child.kill()
        assert not child.running
        await child.start()
        assert child.running and child.pid != first


async def test_a_death_at_start_is_one_line_with_the_end_of_this_run_s_log(tmp_path):
    child = shell(tmp_path, "echo no such; echo flag >&2; exit 3", ready=never)
    child.log.write_text("from an earlier run\n")
    with pytest.raises(Problem) as raised:
        await child.start()
    assert str(raised.value) == f"shell exited with 3: no such | flag (see {child.log})"


async def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(Problem, match=r"exited with 127: .*/absent"):
        await Child("it", [tmp_path / "absent"], log=tmp_path / "log", ready=never).start()
