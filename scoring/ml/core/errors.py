from fleet.validation.errors import InputError


class CannotLearnError(InputError):
    """The history cannot support a head; the message says what it lacks."""
