"""ROS 2 over plain Cyclone DDS: `cmd_vel` in, odometry and sensors out."""
