"""The server's jobs: how they are stored, queued and run."""
