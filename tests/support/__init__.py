"""Servers, sample files and drivers for the tests."""
