"""Training a control: the loss, the loop and how a new network starts."""
