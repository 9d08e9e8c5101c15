"""Converts between units, as plants write them. Pint does the arithmetic."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pint import UnitRegistry

# Spellings that Pint lacks or takes for something else: to it, C is a coulomb and Nm a yarn count.
_PLANT_SPELLINGS = {
    spelling: meaning
    for meaning, spellings in {
        "degC": "c °c oc degc degreec degreesc celsius",
        "degF": "f °f of degf degreef degreesf fahrenheit",
        "kelvin": "k °k degk kelvin",
        "N*m": "nm",
        "kN*m": "knm",
        "N*cm": "ncm",
        "kgf*m": "kgm kgfm",
        "lbf*ft": "lbft ftlb lbfft ftlbf ftlbs lbsft",
        "lbf*inch": "lbin inlb lbfin inlbf inlbs",
        "rpm": "rpm cpm r/min rev/min u/min tr/min min1 /min",
        "rps": "rps r/s rev/s",
        "Hz": "hz",
        "hour": "h hr hrs hours",
        "minute": "min mins minutes",
        "second": "sec secs seconds",
        "standard_gravity": "g gs g's",
        "inch/s": "ips in/s in/sec",
        "gallon/minute": "gpm",
        "ft**3/minute": "cfm",
        "psi": "psi",
        "bar": "bar",
        "kPa": "kpa",
        "kW": "kw",
        "MW": "mw",
        "W": "w watts",
        "kWh": "kwh",
        "horsepower": "hp bhp",
        "A": "a amp amps amperes",
        "mA": "ma milliamps",
        "kA": "ka",
        "V": "v volts vac vdc",
        "mV": "mv",
        "kV": "kv",
        "Pa": "pa",
        "hPa": "hpa",
        "MPa": "mpa",
        "mbar": "mbar",
        "kgf/cm**2": "kg/cm2 kp/cm2 ksc",
        "inch*conventional_water_density*standard_gravity": "inh2o inwc inwg",
        "mm*conventional_water_density*standard_gravity": "mmh2o mmwc mmwg mmws",
        "m*conventional_water_density*standard_gravity": "mh2o mwc mws",
        "thou": "mil mils",
        "mm": "mm",
        "micrometer": "um micron microns",
        "mm/s": "mm/s mm/sec",
        "ms": "ms msec",
        "liter/minute": "lpm l/min",
        "m**3/hour": "m3/h m3/hr",
        "percent": "pct %rh",
    }.items()
    for spelling in spellings.split()
}
# How a value was taken, which no factor converts: gauge or absolute; RMS, peak or peak to peak.
_MEASURES = {
    measure: re.compile(pattern, re.IGNORECASE)
    for measure, pattern in {
        "gauge": r"(psi|m?bar|[km]pa|kg/cm[2²]) ?\(?(?:g|gauge)\)?",
        "absolute": r"(psi|m?bar|[km]pa|kg/cm[2²]) ?\(?(?:a|abs)\)?",
        "rms": r"(.+?)[ _,/(-]*(?:rms|eff)\)?",
        "peak to peak": r"(.+?)[ _,/(-]+(?:pp|p-p|p2p|pk-?pk|peak[ -]to[ -]peak)\)?",
        "peak": r"(.+?)[ _,/(-]*(?:0-)?(?:pk|peak|(?<=0-)p)\)?",
    }.items()
}
_APPARENT_POWER = re.compile(r"[km]?vah?", re.IGNORECASE)  # To Pint, a kVA is a kW.
# Pint evaluates arithmetic, so only names with small powers may reach it.
_FACTOR = r"(?:°?[^\W\d_]+(?:_[^\W\d_]+)*|%)(?:\*\*-?\d)?"
_EXPRESSION = re.compile(rf"(?:1/)?{_FACTOR}(?:[*/ ]{_FACTOR}){{0,4}}")


@dataclass(frozen=True)
class Conversion:
    scale: float = 1
    offset: float = 0

    def __call__(self, number: float) -> float:
        # Rounded, so that 24.95 °C is 298.1 K and not 298.09999999999997.
        if self.offset:
            return round(number * self.scale + self.offset, 9) + 0.0
        return float(f"{number * self.scale:.12g}")


SAME = Conversion()


@lru_cache(maxsize=4096)
def conversion(given: str, wanted: str) -> Conversion | None:
    """None if the two do not measure the same thing."""
    if not given or not wanted or _bare(given) == _bare(wanted):
        return SAME
    (given, measure), (wanted, wanted_measure) = _split_measure(given), _split_measure(wanted)
    if measure and wanted_measure and measure != wanted_measure:
        return None
    if bool(_APPARENT_POWER.fullmatch(given)) != bool(_APPARENT_POWER.fullmatch(wanted)):
        return None
    for source, target in product(_meanings(given), _meanings(wanted)):
        if found := _between(source, target):
            return found
    return SAME if _bare(given).casefold() == _bare(wanted).casefold() else None


def is_unit(text: str) -> bool:
    return len(text) < 50 and bool(_meanings(_split_measure(text)[0]))


def _split_measure(unit: str) -> tuple[str, str]:
    for measure, pattern in _MEASURES.items() if len(unit) < 50 else ():
        if match := pattern.fullmatch(unit.strip()):
            return match[1], measure
    return unit, ""


def _bare(unit: str) -> str:
    return re.sub(r"[\s.·⋅*_^−-]", "", unicodedata.normalize("NFKC", unit))


@lru_cache(maxsize=4096)
def _meanings(unit: str) -> tuple[Any, ...]:
    text = unicodedata.normalize("NFKC", unit).strip().replace("−", "-")
    text = re.sub(r"(?<=[^\W\d])\^?(-?\d)", r"**\1", text)
    text = re.sub(r"\s*/\s*", "/", re.sub(r"[.·⋅-](?=[^\W\d])", "*", text))
    meanings = []
    spellings = [text, _PLANT_SPELLINGS.get(_bare(unit).casefold(), "")]
    # Written all in one case, a unit's case means nothing: CURRENT_MA is not in megaamperes.
    for spelling in reversed(spellings) if text.isupper() or text.islower() else spellings:
        if len(spelling) < 50 and _EXPRESSION.fullmatch(spelling):
            with suppress(Exception):  # Pint's parser raises many kinds.
                meanings.append(_registry().parse_units(spelling))
    return tuple(meanings)


def _between(source: Any, target: Any) -> Conversion | None:
    registry = _registry()

    def root(unit: Any) -> Any:
        return registry.get_root_units(unit, check_nonmult=False)[1]

    # Beside rpm, a rate in Hz or 1/min counts turns. Pint would count radians.
    if source.dimensionality and root(source) * registry.radian == root(target):
        source *= registry.turn
    elif source.dimensionality and root(target) * registry.radian == root(source):
        target *= registry.turn
    if root(source) != root(target):
        return None
    try:
        zero, one, two = (registry.convert(x, source, target) for x in (0.0, 1.0, 2.0))
    except (TypeError, ValueError, ArithmeticError):
        return None
    if not math.isclose(two - one, one - zero, rel_tol=1e-6):  # Decibels are not linear.
        return None
    scale = (registry.convert(1e6, source, target) - zero) / 1e6  # A long base keeps the digits.
    return SAME if (float(f"{scale:.12g}"), zero) == (1, 0) else Conversion(scale, zero)


@cache
def _registry() -> "UnitRegistry[Any]":
    from pint import UnitRegistry  # A third of a second, which most files need not pay.

    return UnitRegistry()
