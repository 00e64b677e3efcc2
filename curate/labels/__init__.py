"""From scores to levels; marks and panels."""
