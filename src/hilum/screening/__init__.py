"""The one path from a file to a result. Every interface, evaluation included, goes through it."""
