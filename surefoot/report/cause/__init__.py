"""The likely cause of a stop, from what a real robot's log holds."""
