"""Certificates about improving bandits."""
