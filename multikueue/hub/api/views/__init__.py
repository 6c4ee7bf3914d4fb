"""How stored entries are shown: as objects, in an older version, or as kubectl's tables."""
