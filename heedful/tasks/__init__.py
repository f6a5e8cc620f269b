"""One folder a task: its tables, cases, evaluation and sample data, and one adapter for each of its models."""
