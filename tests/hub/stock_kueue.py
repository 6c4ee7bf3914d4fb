"""Runs a Kueue controller beside a control plane, in the agent's place.

`KUEUE_BIN` is the controller, and `KUEUE_MANIFESTS` is that release's `config/components` folder.
"""

import base64
import json
import os
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import yaml

from multikueue.host.files import private_folder
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import Child
from multikueue.model import resources
from multikueue.model.resources import CRD, KUEUE_GROUP, KUEUE_NAMESPACE, RESOURCE_FLAVOR
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.watching import until_all
from tests.hub.builders import manifest

_SECRET = "unused-certificate"


@asynccontextmanager
async def stock_kueue(plane, frameworks=("batch/job",), **settings):
    """`frameworks` are the kinds that it admits, each as GROUP/KIND or as a core KIND."""
    manifests, port = Path(os.environ["KUEUE_MANIFESTS"]), reserve_port()
    url = f"https://{LOOPBACK}:{port}"
    await _install_crds(plane, manifests / "crd" / "bases", url)
    await _install_webhooks(plane, manifests / "webhook" / "manifests.yaml", url, frameworks)
    namespace = manifest(resources.NAMESPACE, KUEUE_NAMESPACE)
    secret = manifest(resources.SECRET, _SECRET, namespace=KUEUE_NAMESPACE)
    await create_missing(plane.client, [namespace, secret])

    async def webhook_answers():
        probe = manifest(RESOURCE_FLAVOR, "probe")
        return await plane.client.create(RESOURCE_FLAVOR.path(), probe, {"dryRun": "All"})

    argv = [os.environ["KUEUE_BIN"], f"--kubeconfig={plane.kubeconfig}"]
    argv += [f"--config={_write_config(plane, port, frameworks, settings)}"]
    log = plane.folder / "kueue.log"
    async with Child(f"{plane.name}'s Kueue", argv, log=log, ready=webhook_answers) as process:
        yield process


async def _install_crds(plane, folder, url):
    crds = [yaml.load(path.read_bytes(), yaml.CSafeLoader) for path in folder.glob("*.yaml")]
    # With one version it is never called, but Kueue does not start until it has put a CA there.
    converter = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": f"{url}/convert"}}
    for crd in crds:
        spec = crd["spec"]
        spec["versions"] = [version for version in spec["versions"] if version["storage"]]
        spec["conversion"] = {"strategy": "Webhook", "webhook": converter}
    await create_missing(plane.client, crds)
    await until_all(plane.client, CRD, [crd["metadata"]["name"] for crd in crds], "Established")


async def _install_webhooks(plane, path, url, frameworks):
    """Those for these and its own kinds. Their names lack its prefix, so it leaves their CA be."""
    ca = base64.b64encode(plane.authority.pem).decode()
    for found in yaml.safe_load_all(path.read_bytes()):
        hooks = [hook for hook in found["webhooks"] if _is_served(hook["rules"][0], frameworks)]
        for hook in hooks:
            route = hook["clientConfig"]["service"]["path"]
            hook["clientConfig"] = {"url": url + route, "caBundle": ca}
        collection = f"/apis/{found['apiVersion']}/{found['kind'].lower()}s"
        await plane.client.create(collection, found | {"webhooks": hooks})


def _is_served(rule, frameworks):
    plurals = [f"{each.rpartition('/')[2]}s" for each in frameworks]
    return rule["apiGroups"] == [KUEUE_GROUP] or rule["resources"][0] in plurals


def _write_config(plane, port, frameworks, settings):
    certificates = private_folder(plane.folder / "kueue-certificates")
    pair = plane.authority.issue_server("kueue", [LOOPBACK])
    shutil.copy(pair.cert, certificates / "tls.crt")
    shutil.copy(pair.key, certificates / "tls.key")
    config = {
        "apiVersion": f"config.{KUEUE_GROUP}/v1beta2",
        "kind": "Configuration",
        "namespace": KUEUE_NAMESPACE,
        "clientConnection": {"qps": -1},
        "featureGates": {"VisibilityOnDemand": False},
        "health": {"healthProbeBindAddress": "0"},
        "integrations": {"frameworks": frameworks},
        # It fills the Secret, but serves what is in `certDir`. Turned off, it needs files in /etc.
        "internalCertManagement": {"enable": True, "webhookSecretName": _SECRET},
        "leaderElection": {"leaderElect": False},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": LOOPBACK, "port": port, "certDir": str(certificates)},
    }
    path = plane.folder / "kueue.json"
    path.write_text(json.dumps(config | settings))
    return path
