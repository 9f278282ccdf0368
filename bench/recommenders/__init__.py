"""The recommenders: accuracy, ablations, cold starts, scale and speed."""
