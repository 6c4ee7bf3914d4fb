"""Jobs that have no place yet: their order in the global line, and when each gets a turn."""
