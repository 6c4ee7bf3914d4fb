"""A job as the dispatcher knows it: what it asks for, its stored record, and its run."""
