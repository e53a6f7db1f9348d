from xfertrace.installation import recorder_library


def lib() -> None:
    """Print the recorder's path, for LD_PRELOAD=$(xfertrace lib)."""
    print(recorder_library())
