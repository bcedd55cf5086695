"""The read-only SQL console, which runs each query in a child process."""
