"""From tables to a measured bundle."""
