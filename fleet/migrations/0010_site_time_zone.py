from django.db import migrations, models

import fleet.models.places


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0009_undo_in_any_order"),
    ]

    operations = [
        migrations.AddField(
            model_name="site",
            name="time_zone",
            field=models.CharField(
                blank=True,
                help_text="Such as Europe/Berlin, for people limited to this site. Empty for the plant's.",
                max_length=100,
                validators=[fleet.models.places.validate_zone],
            ),
        ),
    ]
