"""`ripper repair`: new selectors for the fields that a change to the site broke."""
