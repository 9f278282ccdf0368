"""Ranks, metrics and the baselines that they are set beside."""
