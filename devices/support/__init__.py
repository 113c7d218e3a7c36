"""What every part of the device layer uses: settings, time limits, signals, locks and caches."""
