"""A process's main loop, and its steps. A step is one turn of that loop."""
