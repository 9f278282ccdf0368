"""Recommending items with KGCN and KGNN-LS."""
