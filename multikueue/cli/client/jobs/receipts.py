"""What `submit` tells of each object that it has sent."""

import msgspec

from multikueue.cli.client.connection import Hub
from multikueue.dispatch.reports.job_reports import summary_name
from multikueue.model.objects import Key


class Receipt(msgspec.Struct):
    kind: str
    namespace: str
    name: str
    uid: str
    state: str
    reason: str = ""

    @property
    def key(self) -> Key:
        """Of a job's summary."""
        return self.namespace, summary_name(self.kind, self.name)

    def title(self, hub: Hub) -> str:
        elsewhere = self.namespace not in ("", hub.namespace)
        return f"{self.kind.lower()}/{self.name}" + (f" in {self.namespace}" if elsewhere else "")
