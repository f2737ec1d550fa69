"""The exact engine, with its symbols for sampled arms and uniform draws."""
