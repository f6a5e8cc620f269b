"""What the tasks that read pictures share."""
