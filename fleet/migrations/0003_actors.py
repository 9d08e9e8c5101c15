from typing import Any

from django.db import migrations, models

from fleet.migrations._text_to_key import names_to_actors


def give_accounts_actors(apps: Any, editor: Any) -> None:
    database = editor.connection.alias
    actors = apps.get_model("fleet.Actor").objects.using(database)
    for model, name in ("User", "{0.username}"), ("Token", "{0.name} (token)"):
        for account in apps.get_model("fleet", model).objects.using(database).order_by("pk"):
            account.actor = actors.create(name=name.format(account))
            account.save()
    if editor.connection.vendor == "postgresql":  # It alters no table that has checks pending.
        editor.connection.check_constraints()


def actor(*, null: bool) -> "models.OneToOneField[Any, Any]":
    return models.OneToOneField("fleet.actor", models.PROTECT, editable=False, null=null)


class Migration(migrations.Migration):
    dependencies = [("fleet", "0002_pending_scores")]

    operations = [
        migrations.CreateModel(
            "Actor",
            [
                (
                    "id",
                    models.BigAutoField("ID", auto_created=True, primary_key=True, serialize=False),
                ),
                ("name", models.TextField()),
            ],
        ),
        migrations.AddField("user", "actor", actor(null=True)),
        migrations.AddField("token", "actor", actor(null=True)),
        migrations.RunPython(give_accounts_actors),
        migrations.AlterField("user", "actor", actor(null=False)),
        migrations.AlterField("token", "actor", actor(null=False)),
        *names_to_actors(
            "fleet",
            ("job", "requested_by", "Empty for a command or the scheduler."),
            ("import", "uploaded_by", ""),
        ),
    ]
