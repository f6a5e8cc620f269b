"""Histories, splits and vocabularies, and encoders of codes, text and images."""
