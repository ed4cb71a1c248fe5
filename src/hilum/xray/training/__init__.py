"""Training the anatomy network and the classifier. Needs the `train` extra."""
