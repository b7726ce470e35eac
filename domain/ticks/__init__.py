"""Tick feeds: reading their messages, their rules, and their health."""
