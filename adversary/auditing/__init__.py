"""The audit of the papers, statement by statement."""
