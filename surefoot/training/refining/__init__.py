"""`surefoot refine`: a sturdier version of any policy, from its exported file alone."""
