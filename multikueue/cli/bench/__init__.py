"""`multikueue bench`: a load of small jobs, and how fast they got through."""
