"""Image in, hint out. `catalog.make_hints` is the way in."""
