"""The proxy that the environment names for a URL, by kubectl's rules.

aiohttp's `trust_env` would look for one at every request, and would also send what ~/.netrc holds.
"""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    if not any(name.lower() == f"{parts.scheme}_proxy" for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass  # only now, for a small command's sake

    proxies = getproxies()
    if not (proxy := proxies.get(parts.scheme)) or proxy_bypass(parts.netloc):
        return None
    if _is_direct(parts.hostname or "", proxies.get("no", "")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_direct(host: str, no_proxy: str) -> bool:
    """What urllib does not know: loopback, and NO_PROXY's `10.0.0.0/8` and `*.example.com`."""
    entries = [each.strip().lower() for each in no_proxy.split(",")]
    try:
        address = ip_address(host)
    except ValueError:
        endings = tuple(each[1:] for each in entries if each.startswith("*."))
        return host == "localhost" or host.endswith(endings)
    for entry in entries:
        with suppress(ValueError):
            if address in ip_network(entry, strict=False):
                return True
    return address.is_loopback
