"""Each file reduces to a small summary, and a job's summaries merge."""
