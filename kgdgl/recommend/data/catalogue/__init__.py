"""Tables of items as a graph: each column a relation, and each value or word an entity."""
