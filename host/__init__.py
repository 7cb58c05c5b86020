"""Everything that speaks to ComfyUI's sampler, loaders and memory manager."""
