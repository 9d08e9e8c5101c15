from django.db import models


class Channels(models.Model):
    time = models.DateTimeField()
    grade = models.CharField(max_length=1, choices=[(grade, grade) for grade in "LMH"])
    air_temp_k = models.FloatField()
    process_temp_k = models.FloatField()
    speed_rpm = models.FloatField()
    torque_nm = models.FloatField()
    tool_wear_min = models.FloatField()
    failure = models.BooleanField(default=False)

    class Meta:
        abstract = True


class PlainReading(Channels):
    """A reading of a known device. Unlike the product, nothing checks whether it was resent."""

    device = models.ForeignKey("fleet.Device", models.CASCADE, "+", to_field="name")

    class Meta:
        app_label = "baseline"

    def __str__(self) -> str:
        return f"{self.device} at {self.time}"


class FlatReading(Channels):
    """Its device is mere text, which spares the serializer its query for every row."""

    device = models.CharField(max_length=100, db_index=True)

    class Meta:
        app_label = "baseline"

    def __str__(self) -> str:
        return f"{self.device} at {self.time}"
