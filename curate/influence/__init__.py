"""QoQ: per-sample gradients, their sketches, and matching them against trusted episodes."""
