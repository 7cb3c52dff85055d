"""Settings for the virtual Go2 and the supervisor, fitted to a recording of a robot."""
