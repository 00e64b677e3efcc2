"""The executor for Ray."""
