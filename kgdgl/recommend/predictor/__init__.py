"""A trained recommender, and the questions that it answers."""
