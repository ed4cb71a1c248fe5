"""A bundle is a folder of ONNX graphs and a JSON card. This package reads, writes and runs them."""
