"""The sections of `make accuracy`, and the peers and measures that they share."""
