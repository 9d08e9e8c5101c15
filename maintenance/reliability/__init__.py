"""How the machines and their alerts did over a period. docs/planning.md defines each figure."""
