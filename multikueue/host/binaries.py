"""The programs that this project runs: the machine's own, else conda-forge's in a cache."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock
from platformdirs import user_cache_path

from multikueue.model.errors import Problem


@dataclass(frozen=True)
class _Bundle:
    name: str
    version: str
    packages: tuple[str, ...]
    programs: tuple[str, ...]


_KUBERNETES = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
_BUNDLES = (
    _Bundle("etcd", "3.4.16", ("etcd",), ("etcd",)),
    _Bundle("kubernetes", "1.34.3", ("kubernetes-server", "kubernetes-client"), _KUBERNETES),
    _Bundle("helm", "4.2.0", ("kubernetes-helm",), ("helm",)),
    _Bundle("prometheus", "2.34.0", ("prometheus",), ("prometheus",)),
)


async def binary(name: str) -> Path:
    """From `KUBEBUILDER_ASSETS` or `PATH`, else downloaded when it is first asked for."""
    [bundle] = (each for each in _BUNDLES if name in each.programs)
    if name == "kubectl":
        # The first one on PATH may be a wrapper, or too far from the server's version.
        found = shutil.which(name, path=(await binary("kube-apiserver")).parent)
    else:
        found = shutil.which(name, path=os.environ.get("KUBEBUILDER_ASSETS", ""))
        found = found or shutil.which(name)
    return Path(found).absolute() if found else await _cached(bundle) / "bin" / name


async def _cached(bundle: _Bundle) -> Path:
    cache = user_cache_path("multikueue")
    prefix = cache / f"{bundle.name}-{bundle.version}"
    complete = prefix / "complete"
    if complete.exists():
        return prefix
    try:
        cache.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(cache / f"{prefix.name}.lock"):
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
                await _install(bundle, prefix, cache)
                complete.touch()
    except Exception as error:  # py-rattler's errors share no narrower base
        cause = " ".join(str(error).split())
        raise Problem(
            f"cannot install {bundle.name} {bundle.version} from conda-forge ({cause});"
            " put its binaries on PATH or in the folder that KUBEBUILDER_ASSETS names"
        ) from error
    return prefix


async def _install(bundle: _Bundle, prefix: Path, cache: Path) -> None:
    import rattler  # slow to import, and needed once

    print(f"Downloading {bundle.name} {bundle.version} to {prefix} (once)", file=sys.stderr)
    records = await rattler.solve(
        ["conda-forge"],
        [f"{package}=={bundle.version}" for package in bundle.packages],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=cache / "packages", show_progress=sys.stderr.isatty()
    )
