"""Other people's text, made safe for a log, a terminal or a record."""

_LONGEST = 1024


def printable(text: str) -> str:
    """On one line, with each control character spelled out."""
    if text.isprintable():
        return text
    spaced = " ".join(text.splitlines()).replace("\t", " ")
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in spaced)


def clipped(text: str) -> str:
    """Short enough to store. A worker's error can quote the whole of a job."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
