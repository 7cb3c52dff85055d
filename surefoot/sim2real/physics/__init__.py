"""The physics engines behind one interface, with the robot's model and the ground."""
