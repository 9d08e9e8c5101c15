"""The first migration of `maintenance` names this class, so it has to stay."""


class ForArea:
    pass
