"""What the hub itself writes into objects, for the API and for the leader alike."""
