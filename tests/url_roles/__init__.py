"""Who may use each URL, app by app. Every number or name in a path is 0, which nothing has.

PAGES says who may open a page, and PAGE_WRITES where it takes more to send its form. READS and
WRITES are for REST.
"""

ADMINS = {"admin"}
PLANNERS = ADMINS | {"planner"}
LEADS = PLANNERS | {"lead"}
PEOPLE = LEADS | {"viewer"}
ANY_ROLE = PEOPLE | {"ingest"}
