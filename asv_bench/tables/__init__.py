"""Run asv, and turn its results into the tables of the manual."""
