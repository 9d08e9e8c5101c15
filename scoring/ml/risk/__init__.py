"""The risk head: it learns from recorded failures how likely the next one is."""
