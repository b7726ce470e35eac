"""Plain Prefect tasks, each a retryable call into the library: fetch, normalise, validate, store, upsert, emit."""
