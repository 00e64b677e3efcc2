"""What the recipes share: simulators, a trainer, resuming and results."""

import torch._dynamo  # noqa: F401  # before MuJoCo: Triton crashes on import once OSMesa has loaded its own LLVM
