from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0010_site_time_zone"),
    ]

    operations = [
        migrations.AddField(
            model_name="actor",
            name="narrowed_at",
            field=models.DateTimeField(
                editable=False, help_text="When a limit last took a site from it.", null=True
            ),
        ),
    ]
