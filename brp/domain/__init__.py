"""Pure code: no Prefect, no I/O and no clock."""
