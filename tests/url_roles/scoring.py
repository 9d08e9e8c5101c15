from tests.url_roles import ANY_ROLE, PEOPLE, PLANNERS

PAGES = {
    "devices/0/condition|studies/0|models(/0)?": PEOPLE,
    "types/0/(models|costs|what-if|audit|profile|overlay)": PEOPLE,
    "types/0/analyse": ANY_ROLE,
    "types/0/(train|study)": PLANNERS,
}
PAGE_WRITES = {}
READS = {"(devices|models).*|assessments": PEOPLE}
WRITES = {"types/0/score": ANY_ROLE, "devices.*|types/0/(train|study)": PLANNERS}
