"""The life head: how much is left, by age and load or by trends."""
