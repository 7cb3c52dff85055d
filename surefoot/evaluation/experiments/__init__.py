"""Paired, seeded experiments in lockstep, and their reports."""
