"""Several policies in one run, and the catch: the one that takes over in a stumble."""
