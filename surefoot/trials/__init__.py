"""Trial logs: format, recorder, reader, metrics, statistics and reports."""
