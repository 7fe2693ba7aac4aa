"""Building, training and searching vision encoder-decoders."""
