"""Train the listener, and classifiers on what it hears."""
