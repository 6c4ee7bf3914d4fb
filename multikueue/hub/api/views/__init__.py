"""How stored entries are shown: as objects, in an older version, or in kubectl's columns."""
