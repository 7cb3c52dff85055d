"""Training of locomotion policies on a CPU."""
