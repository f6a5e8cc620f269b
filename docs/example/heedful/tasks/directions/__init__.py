"""Writes out the shorthand of a prescription in plain words."""
