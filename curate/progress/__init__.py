"""How far, in order, an episode gets through what the references did."""
