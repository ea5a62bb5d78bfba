"""Making a model small: rounding it, and leaving out what does not earn its bytes."""
