"""Other people's text, made safe for a log or a terminal."""


def printable(text: str) -> str:
    """On one line, with each control character spelled out."""
    if text.isprintable():
        return text
    spaced = " ".join(text.splitlines()).replace("\t", " ")
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in spaced)
