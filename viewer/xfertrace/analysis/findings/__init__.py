"""Why transfers are slow, and what a fix would save. Each kind is one module."""
