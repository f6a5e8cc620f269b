"""Laboratory results and vital signs: timed values under a name."""
