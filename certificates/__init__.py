"""Certificates, the theorem catalogue and the checker. Nothing here trusts a search or a solver."""
