"""What input may be, and the errors that say when it is not. Imports no Django."""
