"""The two spellings that Kubernetes allows for the names of objects."""

import re

DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_SUBDOMAIN = rf"{DNS_LABEL}(\.{DNS_LABEL})*"

_LABEL = re.compile(DNS_LABEL)
_SUBDOMAIN = re.compile(DNS_SUBDOMAIN)


def is_dns_label(text: str) -> bool:
    """As a namespace, a container and a pod set are named."""
    return len(text) <= 63 and _LABEL.fullmatch(text) is not None


def is_dns_subdomain(text: str) -> bool:
    """As most other objects are named."""
    return len(text) <= 253 and _SUBDOMAIN.fullmatch(text) is not None
