"""The report: its sentences, and its forms for the terminal, JSON and CSV."""
