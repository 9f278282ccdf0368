"""The command line, one command a file. A command imports what is heavy only when it runs."""
