"""Summaries: which of a document's sentences say what it says."""
