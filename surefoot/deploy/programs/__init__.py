"""The run's side of `surefoot.client`, and what it shares with the ROS 2 bridge."""
