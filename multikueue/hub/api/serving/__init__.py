"""What every request goes through, whatever it is about: routing, bodies, answers and audit."""
