#!/usr/bin/env python
"""The `forgewatch` command, for a checkout."""

from forgewatch_site.runtime.cli import main

if __name__ == "__main__":
    main()
