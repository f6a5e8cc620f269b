"""Published layouts of click logs and graphs."""
