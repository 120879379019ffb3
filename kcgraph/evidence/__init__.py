"""From mastery to the score of each KC's possible sets of prerequisites."""
