"""What `drill --evacuate` and `cluster drain` say would become of a worker's jobs."""

from msgspec.structs import replace

from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from tests.dispatch.playing import Play
from tests.hub.builders import job


def test_a_suspended_job_that_is_still_stopping_takes_no_room_elsewhere():
    play = Play()
    play.add_worker("a", gpus=16)
    for name in ("suspended", "running"):
        play.run(name, 8)
    play.add_worker("b", gpus=8)
    manifest = job("suspended", gpus=8)
    manifest["metadata"] |= {"namespace": "team", "uid": "suspended"}
    record = replace(play.dispatcher.world.jobs["suspended"].record, active=False)
    play.dispatcher.job_changed(BATCH_JOB, manifest, record)
    play.wait(0)

    fates = {e.name: e.destination or e.reason for e in play.dispatcher.rehearse_loss_of("a").jobs}
    assert fates == {"suspended": "it is suspended", "running": "b"}
