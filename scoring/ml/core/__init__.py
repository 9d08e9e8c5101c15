"""What all the heads share."""
