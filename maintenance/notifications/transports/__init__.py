"""One module for each kind of receiver. Its `send` hands over a delivery, or raises."""
