"""The device layer: places a Program on devices and runs it."""
