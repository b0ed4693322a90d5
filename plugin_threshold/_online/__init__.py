"""Thresholds that follow a stream of scores, in bounded memory."""
