"""What a channel measures, as far as its unit and name tell."""

import re
from enum import Enum, auto

from fleet.definitions import Definition


class Quantity(Enum):
    DRIVE = auto()  # Current or power.
    FLOW = auto()
    VIBRATION = auto()
    TEMPERATURE = auto()
    OTHER = auto()


_UNITS = {
    Quantity.DRIVE: r"a|amps?|[km]?w|kva|hp",
    Quantity.FLOW: r"(n?m3|n?m³|l|kg|t|gal)/(s|min|h|hr)|gpm|lpm|s?cfm",
    Quantity.VIBRATION: r"(mm/s|in/s|ips|m/s2|m/s²)( ?rms)?|g ?rms",
    Quantity.TEMPERATURE: r"(°|deg ?)?[cfk]",
}
_VIBRATION_NAME = re.compile(r"vibration|acceleromet|(^|_)vib(_|\d|$)", re.IGNORECASE)
_TEMPERATURE_NAME = re.compile(r"temperature|thermo|(^|_)temp(_|\d|$)", re.IGNORECASE)
_LEVELS = {"rms", "std", "p2p"}


def quantity_of(definition: Definition, name: str) -> Quantity:
    """Of a channel. Anything else, such as a derived quantity, is OTHER."""
    if not (channel := definition.channels.get(name)):
        return Quantity.OTHER
    for quantity, units in _UNITS.items():
        if re.fullmatch(units, channel.unit.strip(), re.IGNORECASE):
            return quantity
    if not channel.unit and _TEMPERATURE_NAME.search(name):
        return Quantity.TEMPERATURE
    # A current or a flow may be given as an RMS too, but nobody takes its kurtosis.
    stem, _, statistic = name.rpartition("_")
    is_summary = statistic in _LEVELS and f"{stem}_kurtosis" in definition.channels
    is_named = _VIBRATION_NAME.search(name) and channel.unit in {"", "g", "µm", "um", "mil"}
    is_vibration = channel.kind == "waveform" or is_summary or is_named
    return Quantity.VIBRATION if is_vibration else Quantity.OTHER
