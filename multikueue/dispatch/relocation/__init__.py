"""Jobs that have a place, and must leave it or be found again: moves, lost workers, restores."""
