"""Go or no-go for a policy and its config, and the pass that a real robot asks for."""
