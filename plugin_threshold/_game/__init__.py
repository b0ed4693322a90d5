"""The adversarial prediction game of Fathony and Kolter (2020), in NumPy and SciPy."""
