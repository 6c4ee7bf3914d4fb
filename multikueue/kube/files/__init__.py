"""The files that people write, read as kubectl reads them: manifests, and a program's settings."""
