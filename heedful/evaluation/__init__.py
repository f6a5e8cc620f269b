"""Metrics, their intervals, calibration and the report."""
