"""Reports on the whole fleet: the subresources of its one `Fleet`, and `/metrics`."""
