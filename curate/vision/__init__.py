"""Frozen frame encoders."""
