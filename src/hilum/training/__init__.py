"""From a manifest to an audited bundle. Only `learning` needs PyTorch; modalities plug in through `trainer`."""
