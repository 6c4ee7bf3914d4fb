"""`multikueue cluster ...`: adding workers, checking them, and taking them out of use."""
