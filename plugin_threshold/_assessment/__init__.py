"""An honest account of a tuned rule: what to expect on new data, and whether tuning helped."""
