"""What to add to the model, where and when. Nothing here knows ComfyUI."""
