"""Operations that turn a column of names into a foreign key. Released migrations use them."""

from collections.abc import Callable
from typing import Any
from unicodedata import normalize

from django.db import migrations, models
from django.db.migrations.operations.base import Operation


def text_to_key(
    fields: dict[tuple[str, str], "models.ForeignKey[Any, Any]"], fill: Callable[[Any, str], None]
) -> list[Operation]:
    """`fields` is by model and name. `fill` gets the apps and the database's alias.

    While it runs, each field's text is in `old_NAME`.
    """

    def run(apps: Any, editor: Any) -> None:
        fill(apps, editor.connection.alias)
        if editor.connection.vendor == "postgresql":  # It alters no table that has checks pending.
            editor.connection.check_constraints()

    before: list[Operation] = []
    for (model, name), field in fields.items():
        before += [
            migrations.RenameField(model, name, f"old_{name}"),
            migrations.AddField(model, name, field),
        ]
    after = (migrations.RemoveField(model, f"old_{name}") for model, name in fields)
    return [*before, migrations.RunPython(run), *after]


def names_to_actors(app: str, *fields: tuple[str, str, str]) -> list[Operation]:
    """Each field is a model, a name and a help text. A name that no account has gets an actor."""

    def fill(apps: Any, database: str) -> None:
        actors = apps.get_model("fleet.Actor").objects.using(database)
        for model, name, _ in fields:
            rows = apps.get_model(app, model).objects.using(database)
            texts = rows.order_by().values_list(f"old_{name}", flat=True).distinct()
            for text in filter(None, list(texts)):
                actor = actors.filter(name=text).order_by("pk").first() or actors.create(name=text)
                rows.filter(**{f"old_{name}": text}).update(**{name: actor})

    def key(text: str) -> "models.ForeignKey[Any, Any]":
        return models.ForeignKey(
            "fleet.actor",
            models.PROTECT,
            "+",
            null=True,
            editable=False,
            db_index=False,
            help_text=text,
        )

    return text_to_key({(model, name): key(text) for model, name, text in fields}, fill)


def names_to_places(model_names: list[str], fill: Callable[[Any, str], None]) -> list[Operation]:
    fields = {
        (model, name): models.ForeignKey[Any, Any](
            f"fleet.{name}", models.PROTECT, null=True, blank=True
        )
        for model in model_names
        for name in ("site", "line")
    }
    return text_to_key(fields, fill)


def place_named(places: Any, name: str, **site: Any) -> Any:
    """From a manager of sites or of lines, which gains it if need be."""
    name = as_typed(name)
    return places.get_or_create({"name": name}, key=name.casefold(), **site)[0] if name else None


def as_typed(name: str) -> str:
    """Without what nobody can see or type, by which a place could no longer be named."""
    visible = name.translate(dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\xad")))
    return normalize("NFC", " ".join(visible.split()))
