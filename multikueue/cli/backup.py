"""`multikueue backup` and `multikueue restore`"""

import shlex
import stat
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import click

from multikueue.cli import etcd_options
from multikueue.cli.client.progress import progress
from multikueue.cli.etcd_options import EtcdFlags, etcd_flags
from multikueue.cli.help_pages import command, flag, option
from multikueue.cli.options import PATH
from multikueue.model.errors import Problem
from multikueue.model.text import printable

if TYPE_CHECKING:
    from multikueue.host.etcd import EtcdEndpoint
    from multikueue.model.objects import Object
    from multikueue.store.etcd import Etcd

_file = click.argument("file", type=PATH, help="The backup.")
_data_dir = option("--data-dir", metavar="DIR", type=PATH, help="Of a hub that runs its own etcd.")


@command()
@_file
@_data_dir
@etcd_flags
def backup(file: Path, data_dir: Path | None, **etcd: Unpack[EtcdFlags]) -> None:
    """Save all that the hub keeps, its credentials included, while it runs or not."""
    from multikueue.cli.client.loop import run_until_ctrl_c
    from multikueue.host.etcd import has_embedded_etcd
    from multikueue.host.files import writing_private
    from multikueue.store.backup import write_backup

    where = _one_of(data_dir, etcd_options.endpoint(etcd))
    if isinstance(where, Path) and not has_embedded_etcd(where):
        raise Problem(f"no hub has run its own etcd in {where}; for another etcd, pass --etcd")
    _refuse_special(file)

    async def save() -> int:
        async with _connected(where) as store:
            with writing_private(file) as output:
                return await write_backup(store, output)

    with progress("Saving"):
        objects = run_until_ctrl_c(save())
    print(f"Saved {objects} objects to {printable(str(file))}. It holds credentials.")


@command()
@_file
@_data_dir
@flag("--keep-tokens", help="Only if none was revoked since the backup.")
@etcd_flags
def restore(
    file: Path, data_dir: Path | None, keep_tokens: bool, **etcd: Unpack[EtcdFlags]
) -> None:
    """Fill an empty etcd from a backup. A hub then starts on it paused, and every token ends."""
    from multikueue.cli.client.loop import run_until_ctrl_c
    from multikueue.hub.leadership.restoring import restore_file
    from multikueue.model.access.tokens import has_expired
    from multikueue.store.backup import check_backup

    where = _one_of(data_dir, etcd_options.endpoint(etcd))
    _refuse_special(file)
    with progress("Checking the file"):
        header, objects = check_backup(file)

    async def fill() -> "list[Object]":
        async with _connected(where) as store:
            return await restore_file(store, file, header, keep_tokens=keep_tokens)

    with progress(f"Restoring {objects} objects"):
        ended = run_until_ctrl_c(fill())
    taken = printable(header.taken)
    print(f"Restored {objects - len(ended)} objects as of {taken}. The hub will start paused.")
    if not keep_tokens:
        print(
            "Its tokens have ended, as any may be revoked. The hub writes a new admin.kubeconfig."
        )
    if unexpired := [token for token in ended if not has_expired(token, time.time())]:
        print("Make those that are still wanted again:", *map(_remake, unexpired), sep="\n  ")


def _remake(token: "Object") -> str:
    name, spec = token["metadata"]["name"], token["spec"]
    scope = [word for each in spec["namespaces"] for word in ("-n", each)]
    words = [name, "--role", spec["role"], *scope, "--expires", spec["lifetime"]]
    return printable(f"multikueue token create {shlex.join(words)}")


def _refuse_special(file: Path) -> None:
    """A backup replaces its file, and a restore reads it twice."""
    with suppress(OSError):  # reading or writing it will say why
        if not stat.S_ISREG(file.stat().st_mode):
            raise Problem(f"{file} is not a plain file")


def _one_of(data_dir: Path | None, endpoint: "EtcdEndpoint | None") -> "Path | EtcdEndpoint":
    if (data_dir and endpoint) or not (where := data_dir or endpoint):
        raise Problem("pass either --etcd, or --data-dir for a hub that runs its own etcd")
    return where


@asynccontextmanager
async def _connected(where: "Path | EtcdEndpoint") -> AsyncIterator["Etcd"]:
    from multikueue.host.etcd import borrowed_etcd
    from multikueue.store.etcd import connect

    async with AsyncExitStack() as stack:
        if isinstance(where, Path):
            where = await stack.enter_async_context(borrowed_etcd(where))
        connection = connect(where.urls, ca=where.ca, cert=where.cert, key=where.key)
        yield await stack.enter_async_context(connection)
