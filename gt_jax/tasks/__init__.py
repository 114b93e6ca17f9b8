"""Losses, metrics and the scaling of targets and features."""
