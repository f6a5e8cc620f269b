"""Writes a text for a sentence, a picture or a series."""
