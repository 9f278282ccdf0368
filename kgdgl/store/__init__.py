"""The saved-model folder and checkpoints."""
