"""From a placement to a committed attempt: the race, and the held copy."""
