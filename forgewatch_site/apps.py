from importlib import import_module

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "forgewatch_site"

    def ready(self) -> None:
        # Every process must send its tasks through the configured Celery app.
        import_module("forgewatch_site.celery")
