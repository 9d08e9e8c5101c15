"""How people get an account and sign in to it."""
