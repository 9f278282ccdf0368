"""The torch modules of link prediction."""
