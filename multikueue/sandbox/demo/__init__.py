"""The demo: several teams share the sandbox, live in the terminal and under the checker."""
