"""Running, resuming and scoring cells."""
