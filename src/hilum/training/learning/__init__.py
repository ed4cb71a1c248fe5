"""The PyTorch side of training: one loop, its tasks, their networks and the export to ONNX."""
