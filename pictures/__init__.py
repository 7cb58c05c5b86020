"""Checking and resizing pictures, for hints and for the annotators that make them."""
