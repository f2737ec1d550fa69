"""Sampling rules for best-arm identification, and the engine that plays them."""
