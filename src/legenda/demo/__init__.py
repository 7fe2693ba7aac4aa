"""Drawn scenes and miniature checkpoints."""
