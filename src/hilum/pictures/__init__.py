"""What X-rays and CT slices share: boxes, a classifier's input, mask files and overlays."""
