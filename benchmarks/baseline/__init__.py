"""The peer for ingest: a plain ModelSerializer endpoint, on the product's server and database."""
