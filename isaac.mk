# Isaac Lab pins its own torch and MuJoCo, so it gets an environment to itself: 8 GB, on
# Python 3.12. `surefoot run --sim isaaclab` finds it from the ordinary one.
ISAAC := .venv-isaac
ISAAC_BASE_PYTHON ?= $(shell for python in python3.12 $${PYENV_ROOT:-$$HOME/.pyenv}/versions/3.12.*/bin/python; \
	do $$python -c 'import ensurepip' 2>/dev/null && echo $$python && break; done)

.PHONY: isaac test-isaac

isaac: .venv/installed $(ISAAC)/ready

test-isaac: .venv/installed-dev $(ISAAC)/ready
	TEST_ISAAC=1 .venv/bin/pytest -q -m isaac -n 2 --dist loadgroup

# uv installs this set several times faster than pip.
$(ISAAC)/ready: isaac-requirements.txt
	@test -n "$(ISAAC_BASE_PYTHON)" || { \
		echo "Isaac Lab needs Python 3.12. Install it, or set ISAAC_BASE_PYTHON to its path."; exit 2; }
	$(ISAAC_BASE_PYTHON) -m venv --clear $(ISAAC)
	$(ISAAC)/bin/python -m pip install --quiet uv==0.14.0
	$(ISAAC)/bin/uv pip install --quiet --system-certs --python $(ISAAC) --requirement $<
	touch $@
