"""Holds an imported policy to a rollout that was recorded in its trainer."""
