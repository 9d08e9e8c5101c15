from django.apps import AppConfig


class MaintenanceConfig(AppConfig):
    name = "maintenance"

    def ready(self) -> None:
        from fleet.assets.failures import failures_changed

        failures_changed.connect(_derive)


def _derive(device_ids: set[int], **_: object) -> None:
    from maintenance.work.deriving import derive_after_failures  # Late, so commands start quickly.

    derive_after_failures(device_ids)
