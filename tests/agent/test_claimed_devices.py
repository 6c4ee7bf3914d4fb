from tests.nodes.in_memory_agent import InMemoryAgent, node

CLAIMING = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]}


async def test_a_job_that_claims_devices_waits_with_the_reason_and_blocks_nobody(tenant):
    await tenant.queue(1, queueingStrategy="StrictFIFO")
    waiting = await tenant.wait_in_line("claims", pod=CLAIMING)
    assert waiting["reason"] == "Inadmissible"
    assert "uncountedResourceClaims" in waiting["message"]
    await tenant.run("plain")


def test_it_starts_once_claims_may_go_uncounted_and_is_not_evicted_when_they_may_not():
    agent = InMemoryAgent(node("a"), generate={"queue": True})
    agent.submit("claims", pod=CLAIMING)
    assert not agent.flavor_of("claims")
    for allowed in (True, False):
        agent.restart(generate={"queue": True}, uncountedResourceClaims=allowed)
        assert agent.flavor_of("claims")
