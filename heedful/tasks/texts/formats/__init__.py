"""Files of pairs and of series that are read as they are."""
