"""The soak's faults. Each leaves the hub and the agents alive, so what they leak adds up."""

import asyncio
from urllib.parse import urlsplit

from multikueue.model.resources import JOB, POD
from multikueue.sandbox.drills import worker_faults
from multikueue.sandbox.drills.fleet import BYSTANDER, VICTIM

CLIENTS_OF_EACH_KIND = 5
LONG_JOB = "soak-1"
"""The first job, which runs on the bystander throughout."""


async def etcd_restart(stage):
    [member] = stage.fleet.etcd.members
    await stage.strike("SIGKILL to the hub's etcd")
    await member.kill()
    await asyncio.gather(member.start(), stage.recover(VICTIM))


async def vanishing_clients(stage):
    """They drop their connections in the middle of each thing that a client can do."""
    jobs, token = JOB.path("drill"), await stage.hub.kubeconfig.authorization()
    [pod, *_] = await stage.load.running_pods(BYSTANDER, LONG_JOB)
    log = POD.path("drill", pod["metadata"]["name"], "log")
    pods = f"{POD.path('drill')}?labelSelector=multikueue.dev/job-name={LONG_JOB}"
    headers = f"HTTP/1.1\r\nHost: hub\r\nAuthorization: {token}\r\n"
    unfinished = [
        "",
        f"GET {jobs} {headers}",
        f"GET {jobs} {headers}\r\n",
        f"GET {jobs}?watch=1 {headers}\r\n",
        f"GET {pods}&watch=1 {headers}\r\n",
        f"GET {log}?follow=true {headers}\r\n",
        f"POST {jobs} {headers}Content-Length: 100000\r\n\r\n{{",
    ]
    server = urlsplit(stage.hub.server)
    tls = stage.hub.kubeconfig.tls_context()

    async def vanish(request):
        _, writer = await asyncio.open_connection(server.hostname, server.port, ssl=tls)
        writer.write(request.encode())
        await asyncio.sleep(1)
        writer.transport.abort()

    await stage.strike("clients vanish")
    await asyncio.gather(*map(vanish, unfinished * CLIENTS_OF_EACH_KIND))


FAULTS = (
    worker_faults.worker_partition,
    vanishing_clients,
    worker_faults.worker_hang,
    etcd_restart,
    worker_faults.worker_delay,
    worker_faults.apiserver_restart,
)
