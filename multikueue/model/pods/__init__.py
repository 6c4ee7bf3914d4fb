"""What is read of a pod or its template: requests, rules for nodes, references and phase."""
