"""The episodes to look at first, for `report` and `score`."""
