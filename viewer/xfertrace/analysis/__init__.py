"""From tables and names to findings, failures and the report of a whole job."""
