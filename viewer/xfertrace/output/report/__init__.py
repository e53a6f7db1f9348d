"""The answer, and its presentations."""
