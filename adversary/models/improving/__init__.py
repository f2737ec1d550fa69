"""Improving bandits."""
