"""The calls that failed, and the state that the process was in when they did."""
