"""Ripper."""
