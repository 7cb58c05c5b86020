"""Timings and quality figures: `python run.py bench NAME`."""
