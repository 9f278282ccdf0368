"""The models as users meet them: fit, evaluate and query by name."""
