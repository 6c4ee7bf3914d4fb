"""Files and folders that belong to one user, or to one process."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from multikueue.model.errors import Problem


class InUse(Problem):
    pass


def private_folder(path: Path) -> Path:
    """Make it, closed to other users, and return its absolute path.

    One that exists keeps its mode, since a user may have named one that others share.
    """
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Problem(f"cannot use the folder {path}: {error.strerror}") from error
    return path.absolute()


def write_private(path: Path, content: bytes) -> None:
    with writing_private(path) as file:
        file.write(content)


@contextmanager
def writing_private(path: Path) -> Iterator[IO[bytes]]:
    """Readers see the old content or all of the new, and other users never see either."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
            draft = Path(folder, path.name)
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def sole_use_of(folder: Path) -> Iterator[None]:
    """Refuse a folder that another live process is using."""
    lock = FileLock(folder / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InUse(f"{folder} is in use by another multikueue process") from None
    except OSError as error:
        raise Problem(f"cannot use the folder {folder}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
