class XfertraceError(Exception):
    """Bad usage or an unreadable trace. The message is one line, for the user."""
