"""The next visit's diagnoses, or named outcomes, from a patient's visits."""
