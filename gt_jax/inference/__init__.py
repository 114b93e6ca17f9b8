"""The saved model, and what can be done with it."""
