"""Labelled cases as users list them, and their division by patient."""
