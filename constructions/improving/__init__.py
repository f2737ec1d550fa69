"""Improving bandits: curves, noise tables, instances and the hard families."""
