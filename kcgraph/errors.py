"""The errors that users are meant to read."""


class KcgraphError(Exception):
    """A problem that the user can put right. The message names the cause and, where known, the fix."""


def check_not_negative(**numbers: int) -> None:
    """Refuse a negative value for any of these options."""
    for name, number in numbers.items():
        if number < 0:
            raise KcgraphError(f"--{name} must be 0 or more, not {number}.")
