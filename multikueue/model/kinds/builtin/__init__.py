"""The kinds that need no declaration, with a module for each framework."""
