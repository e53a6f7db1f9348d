"""What a transfer, an array, a finding and a report are. It imports only the layer `trace`."""
