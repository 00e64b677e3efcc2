"""What the recipes share: simulators, a trainer, resuming and results."""
