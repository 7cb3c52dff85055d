"""`surefoot pack`: all that the Go2's own computer needs, as one file."""
