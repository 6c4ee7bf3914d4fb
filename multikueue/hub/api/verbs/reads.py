"""Get and list. Both see committed state only."""

from collections.abc import Awaitable, Callable, Iterable

import msgspec
from aiohttp import web

from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.serving.formats import Format, format_for
from multikueue.hub.api.serving.streams import Stream
from multikueue.hub.api.verbs.continuation import place_in, token_for
from multikueue.hub.api.verbs.selection import Selection
from multikueue.hub.api.views.objects import Row
from multikueue.model.errors import ApiError
from multikueue.model.objects import Key, Object
from multikueue.store.collection import Entry

MOST_IN_A_PAGE = 10_000
_MOST_BYTES_IN_A_PAGE = 8 * 2**20
_KUBECTLS_PAGE = 500


async def get(call: Call) -> web.Response:
    row = call.find()
    return call.respond(format_for(call).single(row))


def report(make: Callable[[Call, Entry], object]) -> Callable[[Call], Awaitable[web.Response]]:
    async def handler(call: Call) -> web.Response:
        return call.respond(msgspec.json.encode(make(call, _job_named(call))))

    return handler


def _job_named(call: Call) -> Entry:
    """Of any kind, unless the parameter `kind` names one."""
    asked, committed = call.request.query.get("kind", "").lower(), call.leader.database.committed
    found = {
        kind: job
        for each in call.leader.kinds
        if asked in ("", kind := each.kind.lower())
        and (job := committed[each].entries.get((call.namespace, call.name)))
    }
    if len(found) > 1:
        choices = " or ".join(f"?kind={kind}" for kind in found)
        raise ApiError(409, "Conflict", f"several jobs are named {call.name}: add {choices}")
    for job in found.values():
        return job
    raise statuses.not_found(call.resource, call.name)


async def list_objects(call: Call) -> web.StreamResponse:
    selection, form = Selection(call), format_for(call)
    version, after = _start(call)
    metadata = {"resourceVersion": str(version)}
    groups: Iterable[list[Row]]
    if limit := _limit(call):
        rows, more = await _page(selection, version, after, limit)
        if more:
            metadata["continue"] = token_for((version, rows[-1].source.key))
        groups = ([row] for row in rows)
    else:
        # Holding on to the entries is cheap, and the version cannot expire under a slow client.
        groups = map(selection.rows, [each async for each in selection.sources(version, after)])
    return await send_list(call, form, metadata, groups)


async def send_list(
    call: Call, form: Format, metadata: Object, groups: Iterable[list[Row]]
) -> web.StreamResponse:
    stream, comma = Stream(call), b""
    await stream.add(form.opening(metadata))
    for rows in groups:
        pieces: list[bytes] = []
        for row in rows:
            pieces += comma, form.item(row)
            comma = b","
        await stream.add(*pieces)
    await stream.add(b"]}")
    await stream.flush()
    return stream.response


def asked_version(call: Call) -> int:
    """The `resourceVersion` parameter, or 0 for any."""
    asked, current = call.number("resourceVersion"), call.leader.database.version
    if asked > current:
        raise statuses.version_too_large(asked, current)
    return asked


def _limit(call: Call) -> int:
    """0 for all that are left, which the API lets a server send whatever was asked.

    kubectl holds itself to five requests a second, so by its default pages it would read only
    2,500 objects a second. Its first page is as asked, for those who page by hand with `--raw`.
    """
    limit, request = call.number("limit"), call.request
    is_kubectl = request.headers.get("User-Agent", "").startswith(("kubectl/", "kubectl.exe/"))
    if is_kubectl and limit == _KUBECTLS_PAGE and request.query.get("continue"):
        return 0
    return min(limit, MOST_IN_A_PAGE)


async def _page(
    selection: Selection, version: int, after: Key | None, limit: int
) -> tuple[list[Row], bool]:
    """The rows, and whether more may follow. Those of one source's key are never split."""
    rows: list[Row] = []
    size = 0
    async for source in selection.sources(version, after):
        is_full = len(rows) >= limit or size >= _MOST_BYTES_IN_A_PAGE
        if is_full and source.key != rows[-1].source.key:
            return rows, True
        for row in selection.rows(source):
            rows.append(row)
            size += len(row.shown.body)
    return rows, False


def _start(call: Call) -> tuple[int, Key | None]:
    query, current = call.request.query, call.leader.database.version
    if not query.get("continue"):
        asked = asked_version(call)
        return (asked if asked and query.get("resourceVersionMatch") == "Exact" else current), None
    version, after = place_in(query["continue"], tuple[int, Key])
    if version > current:
        raise ApiError(410, "Expired", "the continue token is from another store: list again")
    return version, after
