"""What passes between a run's loops and processes: channels, rings and the stop latch."""
