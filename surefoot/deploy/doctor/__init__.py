"""Whether this computer and its link to a robot are fit for a run."""
