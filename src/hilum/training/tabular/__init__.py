"""Classifiers of rows of numbers, which laboratory values, sound features and joined results all are."""
