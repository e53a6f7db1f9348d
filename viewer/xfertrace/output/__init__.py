"""Reports, comparisons, exports and the timeline, for people and programs to read."""
