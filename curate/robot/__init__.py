"""From columns to arms, joints, grippers and poses."""
