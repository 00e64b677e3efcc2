"""SPEAR: choosing which frames a vision-language model compares, asking it, and learning a reward from its answers."""
