from importlib import import_module

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "forgewatch_site"
    verbose_name = "Records"

    def ready(self) -> None:
        # Every process must send its tasks through the configured Celery app.
        import_module("forgewatch_site.celery")
        import_module("forgewatch_site.operations.audit").listen()
