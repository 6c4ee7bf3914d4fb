"""Issuing and revoking the hub's own tokens."""

import msgspec
from aiohttp import web

from multikueue.hub.api.serving import bodies
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.verbs import deletes, writes
from multikueue.hub.auth.tokens import new_token
from multikueue.model.access.tokens import ADMIN_TOKEN, TOKEN


async def create(call: Call) -> web.Response:
    """Its answer is the only place where the token itself ever is."""
    sent = await bodies.read_object(call)
    try:
        obj = writes.new_object(call, sent)
        call.leader.check(TOKEN, None, obj)
        if not writes.is_dry_run(call):
            token, record = new_token(call.name)
            call.leader.database.put(TOKEN, obj, record)
            obj["status"]["token"] = token
        return call.respond(msgspec.json.encode(obj), 201)
    finally:
        await call.leader.database.commits.barrier()


async def revoke(call: Call) -> web.Response:
    """The first admin's is replaced. A thief who asks for that does not learn the new one."""
    if call.name != ADMIN_TOKEN:
        return await deletes.delete(call)
    if not writes.is_dry_run(call, (await deletes.read_options(call)).dry_run):
        await call.replica.replace_admin_token()
    return deletes.success(call, {"name": ADMIN_TOKEN})
