"""Each file is reduced to a small summary, and a job's summaries are then merged."""
