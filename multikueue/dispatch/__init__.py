"""The hub's decisions: mirrors, placement and attempts. Events in, actions out. Pure."""
