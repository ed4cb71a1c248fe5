"""Measure what a model knows: inspection of the data, metrics, calibration, controls and the audit."""
