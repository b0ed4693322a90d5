"""What to expect from a tuned rule on new data, and whether tuning helped."""
