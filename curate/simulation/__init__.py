"""The simulated SO-101 behind `curate demo`."""
