"""Go, limited or no-go for a policy and its config."""
