"""Files in, a config and canonically named tensors out; and back."""
