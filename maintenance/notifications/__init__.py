"""Tells receivers of alerts: routing writes notices, and the outbox bundles and sends them."""
