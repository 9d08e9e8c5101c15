from django.db import migrations

from fleet.migrations._text_to_key import names_to_actors


class Migration(migrations.Migration):
    dependencies = [("maintenance", "0001_initial"), ("fleet", "0003_actors")]

    operations = names_to_actors(
        "maintenance",
        ("action", "logged_by", ""),
        ("action", "corrected_by", ""),
        ("breakdown", "reported_by", ""),
        ("alert", "owner", ""),
        ("alert", "acknowledged_by", ""),
        ("workorder", "planned_by", ""),
        ("workorder", "closed_by", ""),
        ("handover", "signed_by", ""),
        ("alertevent", "actor", "Empty where forgewatch itself acted."),
    )
