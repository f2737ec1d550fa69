"""Best-arm identification."""
