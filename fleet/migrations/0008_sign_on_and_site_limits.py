import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def switch_off_gateway_people(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """The role is for tokens. Any other would let these people see more than they did."""
    people = apps.get_model("fleet.User").objects.using(schema_editor.connection.alias)
    people.filter(role="ingest").update(role="viewer", is_active=False)


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0007_submissions"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="email",
            field=models.EmailField(blank=True, max_length=254, verbose_name="email address"),
        ),
        migrations.AddField(
            model_name="user",
            name="outside_id",
            field=models.TextField(
                editable=False,
                help_text="The OpenID issuer, and its subject.",
                null=True,
                unique=True,
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="two_factor_secret",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="user",
            name="two_factor_step",
            field=models.BigIntegerField(
                default=0,
                editable=False,
                help_text="The time step of the last code, which is spent.",
            ),
        ),
        migrations.AlterField(
            model_name="user",
            name="role",
            field=models.CharField(
                choices=[
                    ("admin", "Administrator"),
                    ("planner", "Planner"),
                    ("lead", "Shift lead"),
                    ("viewer", "Viewer"),
                ],
                default="viewer",
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="SiteLimit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "actor",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="site_limits",
                        to="fleet.actor",
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="fleet.site"),
                ),
            ],
            options={
                "verbose_name": "site limit",
                "verbose_name_plural": "people or tokens",
            },
        ),
        migrations.RunPython(switch_off_gateway_people, migrations.RunPython.noop),
    ]
