"""Fits the anomaly head to healthy running."""

from collections.abc import Iterable
from uuid import uuid4

import numpy as np
import pandas as pd

from fleet.definitions import Definition
from scoring.ml.anomaly.baseline import Baseline, Deviations
from scoring.ml.anomaly.baseline_fitting import (
    MIN_OWN_READINGS,
    Learned,
    before_fault,
    learn_baseline,
    running,
)
from scoring.ml.anomaly.detector_fitting import fit_detector
from scoring.ml.anomaly.detectors import LSTM_WINDOWS, Kind, inputs_of
from scoring.ml.anomaly.head import AnomalyHead, Choice, Setup
from scoring.ml.anomaly.report import AnomalyReport
from scoring.ml.anomaly.signals import (
    FeatureLayout,
    Signals,
    read_signals,
    sample_runs,
    usual_lengths,
)
from scoring.ml.anomaly.thresholds import Calibration
from scoring.ml.core.errors import CannotLearnError
from scoring.ml.features.batch import FeatureBatch
from scoring.ml.features.stopped import stopped_below

MIN_READINGS = 50
MAX_SHARED_READINGS = 20_000
MAX_CALIBRATION_READINGS = 5_000
WINDOW = 16
WAVEFORM_WINDOW = 8  # A waveform is already an average of many samples.


def fit_anomaly(
    definition: Definition, healthy: Iterable[pd.DataFrame], choice: Choice, seed: int = 0
) -> tuple[AnomalyHead, AnomalyReport]:
    """`healthy` gives the readings a part at a time, since waveforms may not all fit in memory."""
    layout = FeatureLayout(definition)
    setup, signals = _read(layout, healthy)
    runs = (signals[rows] for rows in signals.by_device().values())
    signals = Signals.join([before_fault(layout, run, setup.window) for run in runs])
    shared = learn_baseline(
        layout, signals[sample_runs(len(signals), MAX_SHARED_READINGS)], setup.window
    )
    if not shared.baseline.expectation.is_judged.any():
        raise CannotLearnError("Every sensor is constant or empty, so none can show an anomaly.")
    own, examples = _learn_devices(layout, signals, shared, setup)

    rows = Signals.join([signals for signals, _ in examples])
    deviations = Deviations.join([found for _, found in examples])
    earlier, everything = rows.earlier(LSTM_WINDOWS - 1), np.arange(len(rows))
    # The glass box's deviations are held out already; the others keep every third stretch back.
    is_held = (everything * 15 // len(rows) % 3 == 1) | (choice.detector is Kind.GLASS_BOX)
    detector = fit_detector(
        choice.detector, inputs_of(deviations), earlier, everything[~is_held], seed
    )
    held = everything[is_held][sample_runs(int(is_held.sum()), MAX_CALIBRATION_READINGS)]
    position = shared.baseline.expectation.zones.locate(layout, rows.operating[held])
    calibration = Calibration(detector.score(deviations, earlier)[held], position.weights.round(3))
    head = AnomalyHead(
        lineage=uuid4().hex,
        setup=setup,
        shared=shared.baseline,
        own=own,
        detector=detector,
        calibration=calibration,
        threshold=calibration.threshold(choice.rule, choice.rate),
    )
    not_judged, drifting = shared.baseline.caveats(layout)
    return head, AnomalyReport(
        choice.detector,
        len(signals),
        len(own),
        len(layout.features),
        float(np.median(calibration.scores)),
        not_judged,
        drifting,
    )


def _read(layout: FeatureLayout, healthy: Iterable[pd.DataFrame]) -> tuple[Setup, Signals]:
    if not layout.features:
        raise CannotLearnError('Anomaly detection needs a numeric channel with the role "sensor".')
    lengths: dict[str, int] = {}
    parts = []
    for readings in healthy:
        lengths = usual_lengths(layout, readings) | lengths
        parts.append(read_signals(layout, FeatureBatch(layout.definition, None, readings), lengths))
    setup = Setup(lengths, 0, WAVEFORM_WINDOW if lengths else WINDOW)
    count = 0
    if parts:
        signals = running(layout, setup, Signals.join(parts))
        if layout.speed is not None and len(signals):
            setup.stopped_below = stopped_below(signals.operating[:, layout.speed])
            signals = running(layout, setup, signals)
        if (count := len(signals)) >= MIN_READINGS:
            return setup, signals
    raise CannotLearnError(
        f"Anomaly detection needs {MIN_READINGS} readings of healthy running, each with its "
        f"operating channels; this type has {count}. Import more history."
    )


def _learn_devices(
    layout: FeatureLayout, signals: Signals, shared: Learned, setup: Setup
) -> tuple[dict[str, Baseline], list[tuple[Signals, Deviations]]]:
    """The devices' own baselines, and examples of how healthy readings deviate from theirs."""
    devices = signals.by_device()
    own, examples = {}, []
    for device, rows in devices.items():
        if len(rows) >= MIN_OWN_READINGS:
            is_all = len(rows) == len(signals)
            learned = shared if is_all else learn_baseline(layout, signals[rows], setup.window)
            if learned.baseline.expectation.is_judged.any():
                own[device] = learned.baseline
                kept = sample_runs(len(learned.rows), MAX_SHARED_READINGS // len(devices))
                examples.append((learned.rows[kept], learned.held_out[kept]))
    others = ~np.isin(shared.rows.device, list(own))
    return own, [*examples, (shared.rows[others], shared.held_out[others])]
