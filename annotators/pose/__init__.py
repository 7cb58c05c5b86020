"""Poses: finding, reading, writing and drawing them."""
