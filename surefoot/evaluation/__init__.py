"""Simulated walks as evidence: pre-flight and experiments."""
