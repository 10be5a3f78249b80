"""Users' files, turned into checked values."""
