"""What `ripper steps` and the server do with step graphs: run, test, edit, convert, and log in."""
