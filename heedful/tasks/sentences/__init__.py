"""What the tasks that read documents sentence by sentence share."""
