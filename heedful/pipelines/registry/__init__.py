"""Runs and versions in MLflow, and the names that find them."""
