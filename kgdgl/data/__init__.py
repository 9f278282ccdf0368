"""Names to ids, knowledge graphs and splits. Nothing here imports torch until asked for DGL."""
