from tests.url_roles import PEOPLE, PLANNERS

PAGES = {"data": PEOPLE, "data/imports/0(/(rejected|undo|discard))?": PLANNERS}
PAGE_WRITES = {"data": PLANNERS}
READS = {"export": PEOPLE}
WRITES = {}
