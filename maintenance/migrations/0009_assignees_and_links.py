from django.core.validators import RegexValidator
from django.db import migrations, models

from fleet.migrations._text_to_key import names_to_actors


class Migration(migrations.Migration):
    dependencies = [("maintenance", "0008_facts_behind_states")]

    operations = [
        migrations.RenameField("workorder", "assignee", "assigned_to"),
        *names_to_actors("maintenance", ("workorder", "assigned_to", "")),
        migrations.AlterField(
            "workorder",
            "link",
            models.CharField(
                blank=True,
                help_text="Its page in the plant's maintenance system.",
                max_length=2000,
                validators=[
                    RegexValidator(
                        r"^https?://[^\s/]\S*$", "A link should look like https://host/path."
                    )
                ],
            ),
        ),
    ]
