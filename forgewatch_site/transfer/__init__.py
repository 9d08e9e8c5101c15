"""Data in and out of all the apps: imports in the browser, and exports."""
