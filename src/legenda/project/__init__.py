"""A study as a whole: making its folder, and running its pipeline side by side."""
