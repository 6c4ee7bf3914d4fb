"""Where a server is, as its clients write it."""


def https_url(host: str, port: int | str) -> str:
    """With the host and the port as given. yarl would leave out port 443."""
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
