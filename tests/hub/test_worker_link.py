import asyncio
from functools import partial
from unittest.mock import Mock

from multikueue.dispatch.actions import DeleteTicket
from multikueue.hub.workers.link import WorkerLink
from multikueue.hub.workers.turnstile import Turnstile
from multikueue.kube.access.kubeconfig import from_file
from multikueue.model.kinds.table import KINDS
from multikueue.sandbox.relay import Relay
from tests.support.waiting import until


async def test_a_request_may_be_sent_at_any_step_of_a_connections_collapse(workers, tmp_path):
    gke, dispatcher = workers["gke"], Mock()
    dispatcher.world.kinds = KINDS
    request = DeleteTicket("gke", ("default", "absent"), "uid")
    async with Relay(gke.client.server) as relay:
        kubeconfig = partial(from_file, relay.rewrite(gke.kubeconfig, tmp_path / "kubeconfig"))
        link = WorkerLink("gke", kubeconfig, lambda: dispatcher, "hub", Turnstile())
        running = asyncio.create_task(link.run())
        try:
            await until(lambda: link.client)
            await relay.cut()
            while not dispatcher.workers.lost.called:
                link.send(request, None, None)
                await asyncio.sleep(0)
        finally:
            running.cancel()
            await asyncio.wait([running])
