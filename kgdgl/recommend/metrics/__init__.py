"""How well a recommender finds the likes that were held out from it."""
