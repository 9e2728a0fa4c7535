"""Tasks: examples in memory, in files, or made up on demand."""
