"""Generated data with planted structure, for the demo and the tutorials."""
