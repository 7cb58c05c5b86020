"""A small trained model that shows control working with no download. It is not part of the nodes."""
