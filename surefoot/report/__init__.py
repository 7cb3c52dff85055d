"""The report of one trial, or of several side by side."""
