"""Isaac Lab behind the physics interface, served from a child process in its own environment."""
