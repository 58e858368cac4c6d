"""The error that every layer uses to speak to the user."""


class UserError(Exception):
    """Something that the user can put right. The message is one line: the cause, then the remedy."""
