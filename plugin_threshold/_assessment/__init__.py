"""The public assessments, comparisons and checks for drift, and the functions that make them."""
