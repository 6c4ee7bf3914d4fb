"""What `--output` may ask for."""

from enum import StrEnum


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class ManifestFormat(StrEnum):
    YAML = "yaml"
    JSON = "json"


class TreeFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    DOT = "dot"
