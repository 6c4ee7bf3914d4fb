"""A credential plugin that a test steers through files. It is a shell script, so it starts fast."""

import json
from datetime import UTC, datetime, timedelta

import yaml

V1, V1BETA1 = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"

_SCRIPT = """#!/bin/sh
cd "$(dirname "$0")"
printf '%s\\t%s\\t%s\\t%s\\n' "$$" "$KUBERNETES_EXEC_INFO" "$*" "$PROFILE" >> runs
while [ -e hold ]; do sleep 0.05; done
[ -e fault ] && cat fault >&2 && exit 3
[ -e once ] && cat once && rm once && exit
cat answer
"""


class Plugin:
    def __init__(self, folder, like, version=V1, **spec):
        """Its `kubeconfig` is `like`, but for the user. It names the script by a relative path."""
        self.folder, self.version = folder, version
        (folder / "plugin").write_text(_SCRIPT)
        (folder / "plugin").chmod(0o755)
        (folder / "runs").touch()
        self.document = yaml.safe_load(like.read_bytes())
        self.admin_token = self.document["users"][0]["user"]["token"]
        spec = {"apiVersion": version, "command": "./plugin"} | spec
        self.document["users"][0]["user"] = {"exec": spec}
        self.kubeconfig = folder / "exec.kubeconfig"
        self.save()

    def save(self):
        self.kubeconfig.write_text(yaml.safe_dump(self.document))

    def answer(self, token, *, seconds=None, once=False):
        status = {"token": token}
        if seconds is not None:
            expiry = datetime.now(UTC) + timedelta(seconds=seconds)
            status["expirationTimestamp"] = expiry.strftime("%Y-%m-%dT%H:%M:%SZ")
        credential = {"kind": "ExecCredential", "apiVersion": self.version, "status": status}
        self.write("once" if once else "answer", json.dumps(credential))

    def write(self, name, text=""):
        """While `hold` exists it hangs, and while `fault` does it says that and fails."""
        (self.folder / "draft").write_text(text)
        (self.folder / "draft").replace(self.folder / name)

    @property
    def runs(self):
        """Of each: its process id, KUBERNETES_EXEC_INFO, arguments and $PROFILE."""
        return [line.split("\t") for line in (self.folder / "runs").read_text().splitlines()]
