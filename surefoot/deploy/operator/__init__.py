"""Command sources, their priority, and the operator's panel."""
