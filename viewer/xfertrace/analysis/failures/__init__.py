"""What went wrong, and the state in which it did."""
