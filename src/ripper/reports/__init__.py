"""Looking into past runs: listing, showing one URL, replaying, comparing and reporting."""
