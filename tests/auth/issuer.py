"""An OIDC issuer on loopback, with an authority of its own."""

import asyncio
import time
from contextlib import asynccontextmanager

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from multikueue.host.certificates import Authority, server_context
from multikueue.host.ports import LOOPBACK
from multikueue.host.serving import serving
from tests.support.names import unique

AUDIENCE = "the-hub"


def new_key(algorithm="ES256"):
    if algorithm == "RS256":
        return rsa.generate_private_key(65537, 2048)
    return ec.generate_private_key(ec.SECP256R1())


class Issuer:
    def __init__(self, ca):
        self.ca, self.url = ca, ""
        self.keys = {}
        """By id: the algorithm and the private key."""
        self.more_keys = []
        self.discovery = {}
        self.is_down = False
        self.answering = asyncio.Event()
        self.answering.set()
        self.asked = 0

    def add_key(self, algorithm="ES256"):
        self.keys[name := unique("key")] = algorithm, new_key(algorithm)
        return name

    def claims(self, *groups, **changes):
        """A claim that is None is left out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "someone", "exp": int(time.time()) + 900}
        claims = usual | {"groups": list(groups)} | changes
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, *groups, key=None, **changes):
        algorithm, private = self.keys[key := key or next(iter(self.keys))]
        return jwt.encode(self.claims(*groups, **changes), private, algorithm, {"kid": key})

    async def answer(self, request):
        self.asked += 1
        await self.answering.wait()
        if self.is_down:
            return web.Response(status=503)
        if request.path == "/.well-known/openid-configuration":
            usual = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
            return web.json_response(usual | self.discovery)
        public = [
            jwt.get_algorithm_by_name(kind).to_jwk(key.public_key(), as_dict=True) | {"kid": name}
            for name, (kind, key) in self.keys.items()
        ]
        return web.json_response({"keys": [*public, *self.more_keys]})


@asynccontextmanager
async def running_issuer(folder):
    authority, app = Authority(folder), web.Application()
    issuer = Issuer(authority.cert)
    issuer.add_key("RS256")
    app.router.add_get("/{path:.*}", issuer.answer)
    tls = server_context(authority.issue_server("issuer", [LOOPBACK]))
    async with serving(app, LOOPBACK, 0, tls) as port:
        issuer.url = f"https://{LOOPBACK}:{port}"
        yield issuer
