"""Documents: which labels a text has."""
