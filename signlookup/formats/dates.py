"""Dates in users' files. They are read in the store's package, which needs them for `--where`."""

from signlookup_index.dates import parse_dates as parse_dates
from signlookup_index.dates import stamp as stamp
