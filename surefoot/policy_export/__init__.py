"""Policy description, observations, inference, importers and export."""
