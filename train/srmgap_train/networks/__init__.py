"""SRM-GAP and the paper's baseline in PyTorch, and their checkpoints."""
