"""What every layer uses: keyed randomness, the cache, safe file writes and errors."""
