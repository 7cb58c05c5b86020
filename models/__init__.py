"""The networks. Plain torch: the layers and the attention function are passed in."""
