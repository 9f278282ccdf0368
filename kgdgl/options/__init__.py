"""Every option, declared once. Nothing here imports torch, so that `--help` is quick."""
