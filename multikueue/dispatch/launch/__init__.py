"""From a placement to a committed attempt: the race, the ConfigMaps and the held copy."""
