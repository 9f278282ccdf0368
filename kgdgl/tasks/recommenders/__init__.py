"""Recommendation with KGCN and KGNN-LS."""
