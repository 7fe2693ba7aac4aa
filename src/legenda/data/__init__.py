"""Reading, checking and describing captions and images."""
