"""The extra `categorisation`, which gives each transaction its kind, its merchant and its category.

Start at `enrichment`. `batches` runs it on postings, `statements` reads a bank's export, and `champion` trains models.
"""
