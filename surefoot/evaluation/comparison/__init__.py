"""`surefoot compare`: several policies on the same robots and moves, in batches."""
