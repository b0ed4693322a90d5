"""The numbers behind the pictures, and drawing them. matplotlib is imported only to draw."""
