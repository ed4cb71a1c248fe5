"""Train a classifier of panels."""
