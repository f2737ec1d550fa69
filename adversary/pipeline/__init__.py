"""Search and certification, written once for every model."""
