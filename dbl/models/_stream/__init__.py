"""``partial_fit``: learning from a stream of batches, in bounded memory."""
