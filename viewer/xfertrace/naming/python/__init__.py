"""Places and names in Python code."""
