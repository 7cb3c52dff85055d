"""Translators from each trainer's files into the fields of a policy description."""
