"""Train the CT models. Needs the `train` extra."""
