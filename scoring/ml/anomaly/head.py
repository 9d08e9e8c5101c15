"""The anomaly head: how strange a reading is, and why."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct

from fleet.definitions import Definition
from fleet.text.wording import listed
from scoring.ml.anomaly.baseline import Baseline, Deviations
from scoring.ml.anomaly.causes import Causes
from scoring.ml.anomaly.detectors import LSTM_WINDOWS, Detector, Kind, Lstm
from scoring.ml.anomaly.signals import FeatureLayout, Signals, read_signals
from scoring.ml.anomaly.thresholds import DEFAULT_RATE, Calibration, Rule, Threshold
from scoring.ml.core.arrays import Floats, Ints, Mask
from scoring.ml.core.findings import Band, Finding, Judgement
from scoring.ml.core.past import Past
from scoring.ml.features.batch import FeatureBatch
from scoring.ml.features.stopped import StopRule

PERSISTENCE = 3  # Severe readings in a row that make a stop.
MAX_NAMED = 4
SEVERE_AT_REST = 10  # Times what a sensor of a stopped machine may read.
SWITCHED_SCORE = 2  # As for a constant that has moved: review, but never stop.
TOO_FAR = 5  # In calibrated ranges. So far outside, tolerances are too wide to clear a reading.


class Choice(Struct, frozen=True):
    """What a user may choose."""

    detector: Kind = Kind.GLASS_BOX
    rule: Rule = Rule.CONDITIONAL
    rate: float = DEFAULT_RATE


class Setup(Struct):
    """What all of a type's baselines share."""

    lengths: dict[str, int]  # The samples of each waveform that are measured.
    stop_rule: StopRule
    window: int  # The readings that are averaged to show a faint fault.


class Examination(NamedTuple):
    """Everything that the head works out about some readings."""

    causes: Causes
    raw: Floats  # The detector's score; NaN where there is nothing to judge.
    weights: Floats  # Where each reading is among the zones of the type's baseline.
    says_stopped: Mask
    lacks_witness: Mask  # Of those, the ones whose sensors that could agree are missing.
    restless: Floats  # For those, by the stop rule's ceiling: above 1 if that sensor disagrees.
    lacking: Mask  # By feature, then by operating channel.

    def score(self, threshold: Threshold) -> Floats:
        """As a multiple of the threshold at its operating point: above 1 is anomalous."""
        score = np.where(self.says_stopped, 0, self.raw / threshold.at(self.weights))
        found = self.causes.deviations
        switched = SWITCHED_SCORE * (found.switched & ~self.says_stopped[:, None])
        excess = np.hstack([self.restless, found.excess, switched]).max(axis=1)
        return np.where(excess > 1, np.fmax(score, excess), score).round(4)


class AnomalyHead(Struct, kw_only=True):
    lineage: str  # Names the training that it came from, whose device baselines it can use.
    setup: Setup
    shared: Baseline  # The type's.
    own: dict[str, Baseline] = {}  # By device.
    doubted: dict[str, str] = {}  # Devices that got none, and how each differs from its peers.
    detector: Detector
    calibration: Calibration
    threshold: Threshold

    @property
    def choice(self) -> Choice:
        kind = Kind(str(self.detector.__struct_config__.tag))
        return Choice(kind, self.threshold.rule, self.threshold.rate)

    def past(self, trained_on: Definition) -> Past:
        window = max(self.setup.window, LSTM_WINDOWS if isinstance(self.detector, Lstm) else 1)
        return Past(readings=window - 1 + PERSISTENCE - 1)

    def read(self, layout: FeatureLayout, readings: pd.DataFrame) -> Signals:
        return read_signals(
            layout, FeatureBatch(layout.definition, None, readings), self.setup.lengths
        )

    def examine(self, layout: FeatureLayout, signals: Signals) -> Examination:
        rule, columns = self.setup.stop_rule, layout.columns(signals)
        says_stopped = rule.claims(columns, len(signals))
        lacks_operating = np.isnan(signals.operating)
        # With no operating point there is nothing to expect, so the values count as missing.
        skipped = says_stopped | lacks_operating.any(axis=1)
        judged = replace(signals, values=np.where(skipped[:, None], np.nan, signals.values))
        deviations, lacking = Deviations.blank(signals), np.zeros(signals.values.shape, dtype=bool)
        for baseline, rows in self._assign(signals):
            part = judged[rows]
            deviations.put(
                rows, baseline.compare(layout, part, part.earlier(self.setup.window - 1))
            )
            lacking[rows[:, None], baseline.required] = True
        raw = self.detector.score(deviations, signals.earlier(LSTM_WINDOWS - 1))
        raw[np.isnan(judged.values).all(axis=1)] = np.nan
        return Examination(
            Causes(layout, signals, deviations, self.setup.window),
            raw,
            self.shared.expectation.zones.locate(layout, signals).weights,
            says_stopped,
            says_stopped & rule.lacks_witness(columns, len(signals)),
            rule.excess(columns, says_stopped),
            np.hstack([lacking & np.isnan(signals.values), lacks_operating]),
        )

    def judge(self, batch: FeatureBatch, definition: Definition) -> Judgement:
        layout = FeatureLayout(batch.definition)
        found = self.examine(layout, read_signals(layout, batch, self.setup.lengths))
        causes, deviations = found.causes, found.causes.deviations
        score = found.score(self.threshold)
        anomalous = score > 1
        # What is present can be enough to flag a reading, but not to clear it.
        is_too_far = deviations.beyond > TOO_FAR
        is_unproven = np.where(
            found.says_stopped, found.lacks_witness, found.lacking.any(axis=1) | is_too_far
        )
        score[is_unproven & ~anomalous] = np.nan
        severe = anomalous & (deviations.is_severe | (found.restless >= SEVERE_AT_REST).any(axis=1))
        earlier = causes.signals.earlier(PERSISTENCE - 1)
        stop = severe & (severe[earlier] & (earlier >= 0)).all(axis=0)
        is_outside = deviations.is_outside

        def with_caveat(row: int, text: str) -> str:
            if not is_outside[row]:
                return text
            return f"{text}, judged outside the calibrated range at {causes.operating_point(row)}"

        def strange(row: int) -> str:
            if found.says_stopped[row]:
                return causes.not_at_rest(row, self.setup.stop_rule, found.restless[row])
            return with_caveat(row, causes.describe(row))

        def normal(row: int) -> str:
            if found.says_stopped[row]:
                return "the machine is stopped"
            return with_caveat(row, "it runs as it does when healthy")

        def unproven(row: int) -> str:
            if found.says_stopped[row]:
                return "it seems stopped, but the sensors that could bear that out are missing"
            if is_too_far[row] and not found.lacking[row].any():
                return f"{causes.operating_point(row)} is too far outside the calibrated range"
            return _missing(layout, found.lacking[row])

        findings = [
            Finding(Band.STOP, stop, strange),
            Finding(Band.REVIEW, anomalous & ~stop, strange),
            Finding(Band.CLEAR, score <= 1, normal),
            Finding(Band.UNKNOWN, np.isnan(score), unproven),
        ]
        wanted = batch.wanted
        return Judgement({"anomaly_score": score[wanted]}, [f.among(wanted) for f in findings])

    def _assign(self, signals: Signals) -> list[tuple[Baseline, Ints]]:
        has_own = np.isin(signals.device, list(self.own))
        known, others = np.flatnonzero(has_own), np.flatnonzero(~has_own)
        own = [(self.own[name], known[rows]) for name, rows in signals[known].by_device().items()]
        return [*own, (self.shared, others)] if len(others) else own


def _missing(layout: FeatureLayout, lacking: Mask) -> str:
    features, operating = np.split(lacking, [len(layout.features)])
    # Without the speed a waveform has no orders, which is not the waveform's fault.
    names = [layout.operating[column].label for column in np.flatnonzero(operating)] or [
        *dict.fromkeys(layout.features[column].sensor for column in np.flatnonzero(features))
    ]
    if len(names) > MAX_NAMED:
        names[MAX_NAMED - 1 :] = [f"{len(names) - MAX_NAMED + 1} more"]
    text = f"{listed(names or ['every sensor'])} {'are' if len(names) > 1 else 'is'} missing"
    is_waveform = features[len(layout.sensors) :].any() and not operating.any()
    return f"{text}, or too short to compare with the baseline" if is_waveform else text
