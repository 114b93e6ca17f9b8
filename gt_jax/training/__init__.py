"""The optimizer, the step, the loop and its checkpoints."""
