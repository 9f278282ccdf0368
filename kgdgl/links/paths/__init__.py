"""The path model: CompGCN conditioned on the query, with no row for any entity."""
