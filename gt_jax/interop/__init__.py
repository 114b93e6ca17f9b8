"""The weights of other implementations, as those of our models."""
