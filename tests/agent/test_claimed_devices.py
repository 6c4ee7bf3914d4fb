from tests.nodes.desk import Desk, node

CLAIMING = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]}


async def test_a_job_that_claims_devices_waits_with_the_reason_and_blocks_nobody(tenant):
    await tenant.queue(1, queueingStrategy="StrictFIFO")
    waiting = await tenant.wait_in_line("claims", pod=CLAIMING)
    assert waiting["reason"] == "Inadmissible"
    assert "uncountedResourceClaims" in waiting["message"]
    await tenant.run("plain")


def test_it_starts_once_claims_may_go_uncounted_and_is_not_evicted_when_they_may_not():
    desk = Desk(node("a"), generate={"queue": True})
    desk.submit("claims", pod=CLAIMING)
    assert not desk.flavor_of("claims")
    for allowed in (True, False):
        desk.restart(generate={"queue": True}, uncountedResourceClaims=allowed)
        assert desk.flavor_of("claims")
