from django.db import migrations

from fleet.migrations._text_to_key import names_to_actors


class Migration(migrations.Migration):
    dependencies = [("scoring", "0002_model_format_2"), ("fleet", "0003_actors")]

    operations = names_to_actors(
        "scoring", ("healthyperiod", "marked_by", "Empty unless a person said that it was healthy.")
    )
