"""What a user may store. What passes is safe for the dispatcher and for typed clients to read."""
