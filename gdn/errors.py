"""The one exception that bad input raises."""


class InputError(ValueError):
    """A file, table or setting that gdn cannot use; the message is one line that says why."""
