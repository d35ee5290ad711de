"""The base of every error that a user can act on, and the store's own."""


class SignlookupError(Exception):
    """Something wrong with the input or the set-up, never a bug."""


class StoreError(SignlookupError):
    """An index that cannot be used as asked."""


class NoIndexError(StoreError):
    """A folder that holds no index."""


class NewerIndexError(StoreError):
    """An index written by a later release."""


class BusyIndexError(StoreError):
    """An index that another command is writing to."""


class DamagedIndexError(StoreError):
    """A file of the index that is missing or not what the catalog says."""
