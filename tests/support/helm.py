import asyncio
import json
import os
from asyncio.subprocess import PIPE
from pathlib import Path

from multikueue.host.binaries import binary

CHARTS = Path(__file__).parents[2] / "deploy"


class Helm:
    """Real helm, on one namespace of a control plane."""

    def __init__(self, plane, namespace):
        self.namespace = namespace
        self._plane = plane

    async def install(self, chart, **values):
        """Or upgrade. The release has the chart's name."""
        await self("upgrade", "--install", "--create-namespace", chart, CHARTS / chart, **values)

    async def __call__(self, *args, **values):
        code, out, err = await self.run(*args, **values)
        assert code == 0 and "warning" not in err.lower(), f"helm {args}: {err}"
        return out

    async def run(self, *args, **values):
        home = str(self._plane.folder / "helm")
        process = await asyncio.create_subprocess_exec(
            await binary("helm"),
            *(f"--kubeconfig={self._plane.kubeconfig}", f"--namespace={self.namespace}"),
            *map(str, args),
            *["--values=-"] * bool(values),
            env=os.environ | dict.fromkeys(("HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME"), home),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )
        out, err = await process.communicate(json.dumps(values).encode())
        return process.returncode, out.decode(), err.decode()
