"""The robot as facts: joints, limits, kinematics, messages and their wire layout."""
