"""What a stream, an outlier, a finding and a report are. It imports only the layer `trace`."""
