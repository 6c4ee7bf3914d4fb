"""A kubeconfig's `auth-provider: oidc`: an ID token, and a refresh token that buys the next."""

import base64
import json
import logging
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote_plus

import aiohttp
import msgspec

from multikueue.kube.access.contexts import pem_of
from multikueue.kube.access.credentials import Credential, Token, basic, tls_context
from multikueue.kube.access.proxies import proxy_for
from multikueue.model.errors import Problem

log = logging.getLogger(__name__)

_LEEWAY = timedelta(seconds=10)  # as kubectl
_TIMEOUT = aiohttp.ClientTimeout(total=30)


class _Claims(msgspec.Struct):
    exp: float | None = None


class _Endpoints(msgspec.Struct):
    token_endpoint: str


class _Tokens(msgspec.Struct):
    id_token: Token
    refresh_token: Token = ""


@dataclass
class OidcProvider:
    config: dict[str, str]
    file: Path
    _renewed: dict[str, str] = field(default_factory=dict, compare=False)

    async def issue(self) -> Credential:
        config = self.config | self._renewed
        if token := config.get("id-token"):
            expiry = (credential := _credential(token)).expiration_timestamp
            if expiry is None or datetime.now(UTC) < expiry:
                return credential
        if not all(map(config.get, ("refresh-token", "idp-issuer-url", "client-id"))):
            raise Problem("its OIDC id-token has expired, and it cannot get another; sign in again")
        tokens = await self._refresh(config)
        refresh_token = tokens.refresh_token or config["refresh-token"]
        self._renewed = {"id-token": tokens.id_token, "refresh-token": refresh_token}
        try:
            self._save(config)
        except (OSError, Problem) as error:
            log.warning("the new OIDC tokens are not saved: %s", error)
        return _credential(tokens.id_token)

    async def _refresh(self, config: dict[str, str]) -> _Tokens:
        issuer, client = config["idp-issuer-url"].rstrip("/"), config["client-id"]
        form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
        secret = config.get("client-secret")
        # Encoded as OAuth asks, or a `+` in a secret would arrive as a space.
        signed = {"Authorization": basic(quote_plus(client), quote_plus(secret))} if secret else {}
        tls = tls_context(pem_of(config, "idp-certificate-authority", self.file))
        try:
            async with aiohttp.ClientSession(timeout=_TIMEOUT, raise_for_status=True) as http:
                url = f"{issuer}/.well-known/openid-configuration"
                about = await http.get(url, ssl=tls, proxy=proxy_for(url))
                url = msgspec.json.decode(await about.read(), type=_Endpoints).token_endpoint
                answer = await http.post(
                    url,
                    data=form if secret else form | {"client_id": client},
                    headers=signed,
                    proxy=proxy_for(url),
                    ssl=tls,
                    allow_redirects=False,
                )
                return msgspec.json.decode(await answer.read(), type=_Tokens)
        except aiohttp.ClientResponseError as error:
            why = f"answers {error.status}; sign in again"
        except (aiohttp.ClientError, TimeoutError):
            why = "cannot be reached, or its certificate is not trusted"
        except ValueError:
            why = "gives no ID token; sign in again, with the scope openid"
        raise Problem(f"its OIDC id-token has expired, and {issuer} {why}")

    def _save(self, old: dict[str, str]) -> None:
        """Many issuers take a refresh token only once, so kubectl needs the new one too."""
        if not (file := self.file.resolve()).is_file():
            raise Problem(f"{self.file} is not a file")
        content = file.read_bytes()
        text = content.decode(encoding := json.detect_encoding(content))
        for key, new in self._renewed.items():
            if old.get(key):  # in place, so that comments and layout stay
                setting = rf"""({key}["']?: *)(["']?){re.escape(old[key])}\2(?![^\s,}}])"""
                text = re.sub(setting, r"\1" + json.dumps(new).replace("\\", r"\\"), text)
        with TemporaryDirectory(dir=file.parent) as folder:  # so that a failure leaves no copy
            (draft := Path(folder, file.name)).touch(0o600)
            draft.write_bytes(text.encode(encoding))
            draft.replace(file)


def _credential(token: str) -> Credential:
    try:
        _, claims, _ = msgspec.convert(token, Token).split(".")
        exp = msgspec.json.decode(base64.urlsafe_b64decode(f"{claims}=="), type=_Claims).exp
        expiry = None if exp is None else datetime.fromtimestamp(exp, UTC) - _LEEWAY
    except (ValueError, OverflowError):
        raise Problem("its OIDC id-token is not a JWT; sign in again") from None
    return Credential(token, expiration_timestamp=expiry)
