"""A kubeconfig's `exec` plugin, as GKE, EKS and AKS use, by the `ExecCredential` protocol."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from multikueue.kube.access.contexts import Cluster
from multikueue.kube.access.credentials import Credential
from multikueue.model.decoding import decode
from multikueue.model.errors import Problem
from multikueue.model.objects import Object

_RUN_SECONDS = 60.0
_QUOTED_CHARACTERS = 300
_EXTENSION = "client.authentication.k8s.io/exec"


class _Variable(msgspec.Struct):
    name: str
    value: str = ""


class _Spec(msgspec.Struct, rename="camel"):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class _Output(msgspec.Struct, rename="camel"):
    api_version: str
    kind: Literal["ExecCredential"]
    status: Credential


class Plugin(msgspec.Struct, frozen=True):
    spec: _Spec
    folder: Path
    cluster: Object
    on_terminal: bool

    async def issue(self) -> Credential:
        """No message quotes its output, which may hold a credential."""
        spec = self.spec
        if spec.interactive_mode == "Always" and not self.on_terminal:
            raise self._problem("needs a terminal, since its interactiveMode is Always")
        output = await self._output(self.on_terminal and spec.interactive_mode != "Never")
        try:
            answer = msgspec.json.decode(output, type=_Output)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise self._problem("did not print an ExecCredential in JSON") from None
        if answer.api_version != spec.api_version:
            raise self._problem(f"did not answer in {spec.api_version}; correct exec.apiVersion")
        status = answer.status
        if not (status.token or (status.client_certificate_data and status.client_key_data)):
            raise self._problem("gave neither a token nor a certificate with its key")
        return status

    async def _output(self, interactive: bool) -> bytes:
        process = await self._start(interactive)
        try:
            async with asyncio.timeout(None if interactive else _RUN_SECONDS):
                output, errors = await process.communicate()
        except BaseException as error:
            with suppress(ProcessLookupError):
                (os.kill if interactive else os.killpg)(process.pid, signal.SIGKILL)
            await process.wait()
            if isinstance(error, TimeoutError):
                raise self._problem(f"gave no answer in {_RUN_SECONDS:g} s") from None
            raise
        if process.returncode:
            said = " ".join((errors or b"").decode(errors="replace").split())[-_QUOTED_CHARACTERS:]
            raise self._problem(f"exited with {process.returncode}" + (said and f": {said}"))
        return output

    async def _start(self, interactive: bool) -> asyncio.subprocess.Process:
        spec, asked = self.spec, dict[str, object](interactive=interactive)
        if spec.provide_cluster_info:
            asked["cluster"] = self.cluster
        request = {"apiVersion": spec.api_version, "kind": "ExecCredential", "spec": asked}
        env = os.environ | {variable.name: variable.value for variable in spec.env or ()}
        try:
            return await asyncio.create_subprocess_exec(
                self.folder / spec.command if os.sep in spec.command else spec.command,
                *spec.args or (),
                env=env | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
                stdin=None if interactive else DEVNULL,
                stdout=PIPE,
                stderr=None if interactive else PIPE,
                start_new_session=not interactive,  # so that what it starts can be ended with it
            )
        except OSError as error:
            hint = " ".join(spec.install_hint.split())
            why = f"cannot be run: {error.strerror}" + (hint and f"; {hint}")
            raise self._problem(why) from None

    def _problem(self, what: str) -> Problem:
        return Problem(f"its plugin {self.spec.command} {what}")


def plugin_of(spec: object, folder: Path, cluster: Cluster, on_terminal: bool) -> Plugin:
    """`spec` is a user's `exec`, from a kubeconfig in that folder."""
    about = {name: value for name, value in msgspec.to_builtins(cluster).items() if value}
    extensions = {each["name"]: each["extension"] for each in about.pop("extensions", ())}
    about["config"] = extensions.get(_EXTENSION)
    return Plugin(decode(spec, _Spec, "exec"), folder, about, on_terminal)
