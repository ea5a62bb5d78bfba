"""Validation of what users pass in. Every error names its cause and its place."""
