"""Input checks: whatever users hand in becomes plain arrays, or a clear error."""
