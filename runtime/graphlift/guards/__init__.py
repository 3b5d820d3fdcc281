"""What a trace took from outside, and the check that it still holds on a later call."""
