"""Runs ComfyUI for the demo, the tests and the benchmarks. It is not part of the nodes."""
