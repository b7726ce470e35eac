"""What flows share: their two pipelines, their summary and their command line."""
