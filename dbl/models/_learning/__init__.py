"""Learning the representatives, the labels and the metric, from the training rows."""
