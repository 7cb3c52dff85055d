"""A twin of one robot: settings for the virtual Go2, fitted to a recording of it."""
