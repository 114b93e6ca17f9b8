"""The Flax layers that the models are assembled from."""
