"""The device-neutral half of the compiled tier: traces hot segments, fuses them and plans their buffers."""
