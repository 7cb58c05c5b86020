"""Pieces that the annotator networks share, most of them there for speed on a CPU."""
