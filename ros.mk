# A real ROS 2 client library, as the other end of `run --ros`. Its wheels are for Python 3.12,
# and it sets its own library path, so it gets an environment to itself: 250 MB.
ROS := .venv-ros
ROS_BASE_PYTHON ?= $(ISAAC_BASE_PYTHON)

.PHONY: test-ros

test-ros: .venv/installed-dev peer $(ROS)/ready
	$(BIN)/pytest -q tests/ros

$(ROS)/ready: ros-requirements.txt
	@test -n "$(ROS_BASE_PYTHON)" || { \
		echo "rclpy needs Python 3.12. Install it, or set ROS_BASE_PYTHON to its path."; exit 2; }
	$(ROS_BASE_PYTHON) -m venv --clear $(ROS)
	$(ROS)/bin/python -m pip install --quiet --no-deps --requirement $<
	touch $@
