"""Jobs that have no place yet: their order in the global line, and what each waits out."""
