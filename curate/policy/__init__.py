"""The small flow policy."""
