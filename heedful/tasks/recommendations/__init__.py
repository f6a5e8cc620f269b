"""The next items for a user, out of the whole catalogue."""
