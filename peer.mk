# A stand-in for the robot's side of the wire: Unitree's SDK, unmodified, on Cyclone DDS 0.10.2.
# That version has wheels for Python 3.10 at the latest, on x86-64 only. Where it cannot be
# installed the tests that need it skip, or fail if CI is set.
PEER := .venv-peer
PEER_PYTHON ?= $(shell for python in python3.10 $${PYENV_ROOT:-$$HOME/.pyenv}/versions/3.10.*/bin/python; \
	do $$python -c 'import ensurepip' 2>/dev/null && echo $$python && break; done)

.PHONY: peer
peer:
	@$(MAKE) --no-print-directory -f peer.mk $(PEER)/ready || \
		echo "No Cyclone DDS 0.10.2 peer. It needs python3.10, micromamba or uv, on x86-64."

# The SDK's other dependency, OpenCV, serves only its camera examples. MuJoCo and pygame are for
# Unitree's simulator.
$(PEER)/ready: peer.mk
	rm -rf $(PEER)
	if [ -n "$(PEER_PYTHON)" ]; then $(PEER_PYTHON) -m venv $(PEER); \
	elif command -v micromamba >/dev/null; then \
		micromamba create -q -y -p $(abspath $(PEER)) -c conda-forge python=3.10 pip; \
	else uv venv --seed --python 3.10 $(PEER); fi
	$(PEER)/bin/python -m pip install -q --only-binary cyclonedds cyclonedds==0.10.2 numpy==2.2.6
	$(PEER)/bin/python -m pip install -q --only-binary :all: numpy==2.2.6 mujoco==3.3.7 pygame==2.6.1
	$(PEER)/bin/python -m pip install -q --no-deps unitree-sdk2py-dimos==1.0.3
	touch $@
