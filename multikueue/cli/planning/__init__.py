"""The work of `multikueue simulate`: gathering its inputs, and printing its report."""
