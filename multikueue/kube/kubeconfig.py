"""From a kubeconfig, or a pod's service account, to a connection's settings."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import yaml
from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from multikueue.model.errors import Problem

# Anything else can run a command, read a file, or send the token to an unverified server.
_INLINE_FIELDS = {
    "cluster": {"server", "certificate-authority-data", "tls-server-name", "proxy-url"},
    "user": {"token", "client-certificate-data", "client-key-data"},
}
_IGNORED_FIELDS = {"extensions", "disable-compression"}


class Kubeconfig:
    """Where a server is, and how to sign in to it."""

    def __init__(self, source: str, load: Callable[[Configuration], Awaitable[str | None]]) -> None:
        self.source = source
        self.settings = Configuration()
        self.namespace = "default"
        self._load = load

    async def load(self) -> None:
        """Read it, or read it again: the library never renews an `exec` token by itself."""
        try:
            self.namespace = await self._load(self.settings) or "default"
        except (Problem, config.ConfigException, OSError) as error:
            raise Problem(f"cannot use kubeconfig {self.source}: {error}") from error
        except yaml.MarkedYAMLError as error:
            # The error's own text quotes the line, which may hold a credential.
            line = error.problem_mark.line + 1 if error.problem_mark else "?"
            raise Problem(f"kubeconfig {self.source} is not valid YAML at line {line}") from None
        except (yaml.YAMLError, AssertionError, AttributeError, KeyError, TypeError, ValueError):
            # The loader does not check the shape of what it is given.
            raise Problem(f"{self.source} is not a kubeconfig") from None


def from_file(path: Path | str | None = None, context: str | None = None) -> Kubeconfig:
    """With no path, as kubectl: `KUBECONFIG`, `~/.kube/config`, then the pod's account."""
    paths = str(path or os.environ.get("KUBECONFIG") or "~/.kube/config")

    async def load(settings: Configuration) -> str | None:
        if any(Path(p).expanduser().is_file() for p in paths.split(os.pathsep)):
            loader = KubeConfigLoader(
                KubeConfigMerger(paths).config, context, config_base_path=None
            )
            return await _apply(loader, settings)
        if path is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(settings)
            return None
        raise Problem("no such file")

    return Kubeconfig(paths, load)


def from_untrusted(source: str, content: bytes) -> Kubeconfig:
    """For one that came through an API, and so may not run a command or read a file."""

    async def load(settings: Configuration) -> str | None:
        document = yaml.safe_load(content)
        _refuse_unsafe_fields(document)
        return await _apply(KubeConfigLoader(document), settings)

    return Kubeconfig(source, load)


async def _apply(loader: KubeConfigLoader, settings: Configuration) -> str | None:
    await loader.load_and_set(settings)
    context: Any = loader.current_context
    namespace: str | None = context["context"].get("namespace")
    return namespace


def _refuse_unsafe_fields(document: Any) -> None:
    for section, allowed in _INLINE_FIELDS.items():
        for index, entry in enumerate(document.get(f"{section}s") or []):
            for field, value in (entry.get(section) or {}).items():
                if value and field not in allowed | _IGNORED_FIELDS:
                    raise Problem(
                        f"{section}s[{index}].{section}.{field} is not allowed in a Secret; use an"
                        " inline token or certificate, or give the file to the hub with --worker"
                    )
