"""What a device's recent past says of its future, for types that have a `history`."""
