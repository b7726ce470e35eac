"""The Prefect blocks: connections that can be saved, and edited in Prefect's UI."""
