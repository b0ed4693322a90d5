"""From labels, scores and options to a result: each task is reduced to problems of one threshold."""
