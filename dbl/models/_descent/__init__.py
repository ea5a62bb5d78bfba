"""Further gradient descent on a finished model, with rows that its first training did not see."""
