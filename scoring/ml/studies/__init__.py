"""Questions about a method and its money, which take many fits to answer."""
