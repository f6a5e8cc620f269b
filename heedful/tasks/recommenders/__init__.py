"""What the tasks about users and items share."""
