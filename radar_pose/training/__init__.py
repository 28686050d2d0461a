"""Training, evaluating and using the networks."""
