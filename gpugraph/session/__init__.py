"""Sessions: fetches, feeds, the cache of plans, and errors."""
