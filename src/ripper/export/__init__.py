"""`ripper export`: a run's records in other formats."""
