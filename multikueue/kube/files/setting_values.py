"""The types that settings have, and their values as a flag or a variable spells them."""

import re
import reprlib
from collections.abc import Sequence
from pathlib import Path

from msgspec import inspect

from multikueue.kube.files.documents import Unreadable, parse
from multikueue.model.decoding import own_type, without_null
from multikueue.model.errors import FieldError
from multikueue.model.quantity import to_amount

_HOST = re.compile(r"[-\w.]+|\[?[0-9a-fA-F]*(:[0-9a-fA-F.]*){2,7}\]?", re.ASCII)


class Host(str):
    """A name or an IP address."""

    def __new__(cls, text: str) -> "Host":
        if not _HOST.fullmatch(text):
            advice = "leave any port out, and any https://"
            raise ValueError(f"{reprlib.repr(text)} is not a host name or an address; {advice}")
        return super().__new__(cls, text.strip("[]"))


class Address:
    """`HOST:PORT`"""

    def __init__(self, text: str) -> None:
        host, _, port = text.rpartition(":")
        if not (_HOST.fullmatch(host) and re.fullmatch("[0-9]{1,5}", port) and int(port) < 2**16):
            raise ValueError(f"{reprlib.repr(text)} is not HOST:PORT, such as 127.0.0.1:8443")
        self.host: str = Host(host)
        self.port = int(port)

    def __repr__(self) -> str:
        return f"Address({self.host!r}, {self.port})"


class Size(int):
    """Bytes, spelled as Kubernetes spells memory."""

    def __new__(cls, text: str) -> "Size":
        try:
            return super().__new__(cls, to_amount("memory", text))
        except FieldError as error:
            raise ValueError(error.message) from None


def convert(folder: Path, wanted: type, value: object) -> object:
    """msgspec's hook for these types, and for paths, which start from `folder`."""
    if wanted not in (Path, Host, Address, Size):
        return own_type(wanted, value)
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        raise ValueError(f"expected text, got {reprlib.repr(value)}")
    return _path(folder, str(value)) if wanted is Path else wanted(str(value))


def from_text(wanted: inspect.Type, given: str | Sequence[str]) -> object:
    """What a file would hold for it. A flag that is repeated gives several. Raises ValueError."""
    wanted = without_null(wanted)
    items = [each.strip() for each in given.split(",")] if isinstance(given, str) else given
    if isinstance(wanted, inspect.CollectionType) and _is_text(wanted.item_type):
        return [from_text(wanted.item_type, item) for item in items]
    if isinstance(wanted, inspect.DictType) and _is_text(wanted.value_type):
        return {name: from_text(wanted.value_type, text) for name, text in _pairs(items).items()}
    assert isinstance(given, str)
    if isinstance(wanted, inspect.CustomType) and wanted.cls is Path and given:
        return str(_path(Path.cwd(), given))
    if _is_text(wanted):
        return given
    try:
        value = next((document.value for document in parse("", given.encode())), None)
    except Unreadable:
        raise ValueError(f"{reprlib.repr(given)} is not valid YAML") from None
    if isinstance(wanted, inspect.StructType) and isinstance(value, bool):
        return {} if value else None  # a section is on while it is there
    return value


def _is_text(wanted: inspect.Type) -> bool:
    return isinstance(without_null(wanted), inspect.StrType | inspect.CustomType)


def _pairs(items: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for item in items:
        name, _, text = item.partition("=")
        if not (name and text):
            raise ValueError(f"{reprlib.repr(item)} is not NAME=VALUE")
        if name in pairs:
            raise ValueError(f"{name} is named twice")
        pairs[name] = text
    return pairs


def _path(folder: Path, text: str) -> Path:
    if not text.isprintable():
        raise ValueError(f"{reprlib.repr(text)} is not a path")
    try:
        return folder / Path(text).expanduser()
    except RuntimeError:
        raise ValueError(f"{reprlib.repr(text)} starts with an unknown user's home") from None
