"""Reads what the hub and the agent log."""

import shlex

FAULT = "Traceback|level=error"
"""A pattern that no healthy log matches."""


def records(text):
    """The fields of each logfmt line."""
    lines = (line for line in text.splitlines() if line.startswith("time="))
    return [dict(field.split("=", 1) for field in _fields(line)) for line in lines]


def _fields(line):
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.commenters, lexer.escape = True, '"', "", "\\"
    return lexer
