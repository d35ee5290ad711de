"""This module defines the store's errors, and the base of every error that a user can act on."""


class SignlookupError(Exception):
    """Something is wrong with the input or the set-up. This is never raised for a bug."""


class StoreError(SignlookupError):
    """The index cannot be used as asked."""


class NoIndexError(StoreError):
    """The folder holds no index."""


class NewerIndexError(StoreError):
    """The index was written by a later release."""


class BusyIndexError(StoreError):
    """Another command is writing to the index."""


class DamagedIndexError(StoreError):
    """A file of the index is missing, or is not what the catalog says."""
