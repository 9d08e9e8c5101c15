from django.db import migrations

from fleet.migrations._text_to_key import names_to_actors


class Migration(migrations.Migration):
    dependencies = [("forgewatch_site", "0001_initial"), ("fleet", "0003_actors")]

    operations = names_to_actors(
        "forgewatch_site", ("change", "actor", "Empty for a command or a job.")
    )
