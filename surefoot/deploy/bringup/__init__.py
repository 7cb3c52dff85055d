"""First steps on a new robot, each answering one question that simulation cannot."""
