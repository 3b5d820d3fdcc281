"""From a call that no trace fits to a new trace, and running it."""
