"""Published layouts of clinical data."""
