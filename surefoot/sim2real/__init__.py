"""The virtual Go2 and all that runs on it."""
