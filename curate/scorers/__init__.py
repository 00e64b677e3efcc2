"""The attributes: one small function each."""
