"""From files to the store: find what is new, track it in parallel pieces, encode it, keep it."""
