"""What nodes have, as their labels tell: accelerators, kinds of capacity, and lent capacity."""
