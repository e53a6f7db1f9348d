"""What changed between two runs: `xfertrace diff`."""
