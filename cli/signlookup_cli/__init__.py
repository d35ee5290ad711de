"""The `signlookup` command: parse, call, print."""
