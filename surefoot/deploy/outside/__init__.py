"""Outside observations in a run: their layout, the way in, and the policy loop's end."""
