"""The processes of a real-time run: starting, scheduling, watching and ending them."""
