"""After Ctrl-C, a command over many jobs tells how far it got."""

import asyncio
from types import SimpleNamespace

import pytest

from multikueue.cli.client.jobs import submitting, sweeps
from multikueue.cli.client.small import run_without_loop
from multikueue.cli.formats import Format
from multikueue.model.resources import JOB
from tests.support.waiting import until


async def interrupt_once(is_time, work):
    task = asyncio.create_task(work)
    await until(is_time)
    task.cancel()
    return task


@pytest.mark.parametrize("is_answered", [True, False])
async def test_the_changes_under_way_are_heard_out_unless_the_hub_hangs(monkeypatch, is_answered):
    monkeypatch.setattr(sweeps, "_LAST_ANSWERS_SECONDS", 60 if is_answered else 0)
    sent, heard, answers = [], [], asyncio.Event()

    async def change(row):
        sent.append(row)
        await answers.wait()
        heard.append(row)

    task = await interrupt_once(lambda: sent, sweeps._for_each(list(range(100)), change))
    if is_answered:
        asyncio.get_running_loop().call_soon(answers.set)
    with pytest.raises(asyncio.CancelledError):
        await task
    assert len(sent) == 32 and heard == (sent if is_answered else [])


def test_a_small_submit_says_that_its_job_may_be_stored(capsys):
    async def create(*_):
        raise KeyboardInterrupt

    hub = SimpleNamespace(client=SimpleNamespace(create_with_warnings=create))
    job = SimpleNamespace(resource=JOB, key=("team", ""), obj="lr")
    with pytest.raises(KeyboardInterrupt):
        run_without_loop(submitting._Sender(hub, Format.TEXT).send_jobs([job]))
    assert "after 0 of 1 jobs" in capsys.readouterr().err


async def test_submit_says_how_many_jobs_the_hub_took(capsys):
    sent = []

    async def create(_, obj, *__):
        sent.append(obj)
        if len(sent) > 5:
            await asyncio.Future()
        return JOB.manifest(obj, "team") | {"metadata": {"name": obj, "uid": obj}}, []

    hub = SimpleNamespace(client=SimpleNamespace(create_with_warnings=create))
    jobs = [SimpleNamespace(resource=JOB, key=("team", ""), obj=f"lr-{n}") for n in range(40)]
    sending = submitting._Sender(hub, Format.TEXT).send_jobs(jobs)
    with pytest.raises(asyncio.CancelledError):
        await (await interrupt_once(lambda: len(sent) > 5, sending))
    assert "after 5 of 40 jobs" in capsys.readouterr().err
