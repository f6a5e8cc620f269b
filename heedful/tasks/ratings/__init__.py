"""The rating that a user would give an item, from their reviews and the item's."""
