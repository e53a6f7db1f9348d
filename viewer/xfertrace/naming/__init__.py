"""From recorded addresses to places and arrays."""
