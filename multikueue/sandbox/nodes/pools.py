"""Node objects for a pool of identical simulated machines."""

import msgspec

from multikueue.host.ports import LOOPBACK
from multikueue.model.conditions import condition
from multikueue.model.labels import HOSTNAME
from multikueue.model.objects import Object, format_time

SIMULATED = "multikueue.dev/simulated"
RACK = "example.com/rack"


def kubelet_address(port: int) -> Object:
    """A part of a Node's status."""
    return {"daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}


class NodePool(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    allocatable: dict[str, str | int]
    count: int = 1
    labels: dict[str, str] = {}
    taints: list[Object] = []
    racks: list[str] = []
    """Its nodes are dealt to these in turn."""

    def nodes(self, *, kubelet_port: int, now: float) -> list[Object]:
        return [self._node(index, kubelet_port, now) for index in range(self.count)]

    def _node(self, index: int, kubelet_port: int, now: float) -> Object:
        name = f"{self.name}-{index}"
        resources = {"pods": "110", "ephemeral-storage": "1Ti", **self.allocatable}
        ready = condition("Ready", True, "KubeletReady", "a simulated kubelet is running", now)
        labels = {
            HOSTNAME: name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            SIMULATED: "true",
            **({RACK: self.racks[index % len(self.racks)]} if self.racks else {}),
            **self.labels,
        }
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": self.taints},
            "status": {
                "capacity": resources,
                "allocatable": resources,
                "conditions": [ready | {"lastHeartbeatTime": format_time(now)}],
                "addresses": [
                    {"type": "InternalIP", "address": LOOPBACK},
                    {"type": "Hostname", "address": name},
                ],
                **kubelet_address(kubelet_port),
                "nodeInfo": {
                    "kubeletVersion": "simulated",
                    "operatingSystem": "linux",
                    "architecture": "amd64",
                },
            },
        }
