"""The agent's decisions: objects and answers in, requests out. Pure."""
