import asyncio
import json
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager
from pathlib import Path

from multikueue.host.binaries import binary


class Kubectl:
    """Real kubectl, of the API server's version: `await kubectl("get", "jobs")` is its output."""

    def __init__(self, kubeconfig):
        self.kubeconfig = Path(kubeconfig)

    async def __call__(self, *args, stdin=None):
        code, out, err = await self.run(*args, stdin=stdin)
        assert code == 0, f"kubectl {args} exited with {code}: {err}"
        return out

    async def json(self, *args):
        return json.loads(await self(*args, "-o", "json"))

    async def fails(self, *args, stdin=None):
        """What it wrote to standard error."""
        code, out, err = await self.run(*args, stdin=stdin)
        assert code != 0, f"kubectl {args} succeeded: {out}"
        return err

    async def run(self, *args, stdin=None):
        """Exit code, output and errors. `stdin` is text, or an object to send as JSON."""
        text = stdin if isinstance(stdin, str | None) else json.dumps(stdin)
        async with self.running(*args) as process:
            out, err = await asyncio.wait_for(process.communicate((text or "").encode()), 120)
        return process.returncode, out.decode(), err.decode()

    @asynccontextmanager
    async def running(self, *args):
        """The process itself, for a command that streams, such as `get -w`."""
        process = await asyncio.create_subprocess_exec(
            await binary("kubectl"),
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.kubeconfig.parent / 'kubectl-cache'}",
            *map(str, args),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                process.kill()
                await process.communicate()
