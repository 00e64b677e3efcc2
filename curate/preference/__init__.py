"""Preferences between segments: making them, and learning from them."""
