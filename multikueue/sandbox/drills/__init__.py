"""Real faults in the sandbox, under a steady load, with the checker looking on."""
