"""`ripper learn`: an extraction config from example values."""
