"""A fitted model as the core holds it: all that predicting needs, and nothing else."""
