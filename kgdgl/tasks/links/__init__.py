"""Link prediction with CompGCN."""
