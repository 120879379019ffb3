"""The errors that users are meant to read."""


class KcgraphError(Exception):
    """A problem that the user can put right. The message names the cause and, where known, the fix."""
