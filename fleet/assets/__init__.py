"""The asset register: machine types, machines, sites and lines."""
