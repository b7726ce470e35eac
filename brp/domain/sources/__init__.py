"""Where rates come from: a reader for each publisher, and mappings for everyone else."""
