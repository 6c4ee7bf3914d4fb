"""Ways to call the hub as someone."""

import ssl
from contextlib import asynccontextmanager

import aiohttp
import yaml

from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.hub.api.identity.reviews import WHO_AM_I
from multikueue.model.access.tokens import TOKEN
from tests.api.http import Http
from tests.support.kubectl import Kubectl
from tests.support.names import unique


def token_in(kubeconfig_text):
    return yaml.safe_load(kubeconfig_text)["users"][0]["user"]["token"]


def authority_of(hub):
    return (hub.data_dir / "pki" / "ca.crt").read_bytes()


def tls_for(hub):
    return ssl.create_default_context(cadata=authority_of(hub).decode())


class Caller(Http):
    def __init__(self, hub, token):
        self.token, self.kubeconfig = token, hub.data_dir / f"{unique('caller')}.kubeconfig"
        server, ca = hub.client.server, authority_of(hub)
        write_kubeconfig(self.kubeconfig, name="hub", server=server, ca=ca, token=token)
        self.kubectl = Kubectl(self.kubeconfig)
        super().__init__(self.kubeconfig)
        if not token:
            del self.session.headers[aiohttp.hdrs.AUTHORIZATION]

    async def who(self):
        """Its name, or else why it is refused."""
        answer = await self("POST", WHO_AM_I.path(), {})
        if answer.code == 201:
            return answer.body["status"]["userInfo"]["username"]
        return f"{answer.code} {answer.body['message']}"


class Callers:
    def __init__(self, hub):
        self.hub, self.made = hub, []

    def bearing(self, token, *, at=None):
        self.made.append(Caller(at or self.hub, token))
        return self.made[-1]

    def admin(self, *, at=None):
        return self.bearing(token_in(self.hub.kubeconfig.read_text()), at=at)

    async def new(self, role, *namespaces, name=None, at=None, **spec):
        name, spec = name or unique(role), {"role": role, "namespaces": namespaces} | spec
        wanted = {"metadata": {"name": name}, "spec": spec}
        made = await self.hub.client.create(TOKEN.path(), wanted)
        caller = self.bearing(made["status"]["token"], at=at)
        caller.name, caller.path = f"token:{name}", TOKEN.path(name=name)
        return caller


@asynccontextmanager
async def calling(hub):
    """On leaving, it checks that the hub has logged none of their tokens."""
    callers = Callers(hub)
    try:
        yield callers
    finally:
        for caller in callers.made:
            await caller.session.close()
    log = hub.process.log.read_text()
    assert not [c for c in callers.made if len(c.token) > 30 and c.token[-30:] in log]
