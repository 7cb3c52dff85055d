"""Correction of the velocity command by model predictive control."""
