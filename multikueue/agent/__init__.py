"""One cluster's admission controller. `core` decides; the modules here do its I/O."""
