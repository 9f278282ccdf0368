"""Results as people and other programs read them: tables, files, embeddings and the HTML page."""
