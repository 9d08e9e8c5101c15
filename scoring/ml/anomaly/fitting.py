"""Fits the anomaly head to healthy running."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pandas as pd

from fleet.definitions import Definition
from scoring.ml.anomaly.baseline import Baseline, Deviations
from scoring.ml.anomaly.baseline_fitting import (
    MIN_OWN_READINGS,
    Learned,
    learn_baseline,
    rough_baseline,
)
from scoring.ml.anomaly.detector_fitting import fit_detector
from scoring.ml.anomaly.detectors import LSTM_WINDOWS, Kind, inputs_of
from scoring.ml.anomaly.exclusions import (
    after_run_in,
    before_fault,
    running,
    wild_operating,
    without_episodes,
)
from scoring.ml.anomaly.head import AnomalyHead, Choice, Setup
from scoring.ml.anomaly.peers import MIN_PEERS, unlike_peers
from scoring.ml.anomaly.report import AnomalyReport
from scoring.ml.anomaly.signals import (
    VOUCHED,
    FeatureLayout,
    Signals,
    read_signals,
    sample_runs,
    usual_lengths,
)
from scoring.ml.anomaly.thresholds import Calibration, spell_length
from scoring.ml.core.errors import CannotLearnError
from scoring.ml.features.batch import FeatureBatch
from scoring.ml.features.stopped import learn_stop_rule

MIN_READINGS = 50
MAX_SHARED_READINGS = 20_000
MAX_CALIBRATION_READINGS = 5_000
WINDOW = 16
WAVEFORM_WINDOW = 8  # A waveform is already an average of many samples.


class History(NamedTuple):
    setup: Setup
    running: Signals
    vouched: set[str]
    wild: list[str]


def fit_anomaly(
    definition: Definition, healthy: Iterable[pd.DataFrame], choice: Choice, seed: int = 0
) -> tuple[AnomalyHead, AnomalyReport]:
    """`healthy` gives the readings a part at a time, since waveforms may not all fit in memory."""
    layout = FeatureLayout(definition)
    setup, signals, vouched, wild = _read(layout, healthy)
    settled = [after_run_in(layout, signals[rows]) for rows in signals.by_device().values()]
    steady = [without_episodes(layout, run) for run, _ in settled]
    runs = [before_fault(layout, run, setup.window) for run in steady]
    doubted = {d: why for d, why in _doubts(layout, runs, setup).items() if d not in vouched}
    signals = Signals.join([run for run in runs if run.device[0] not in doubted])
    shared = learn_baseline(
        layout, signals[sample_runs(len(signals), MAX_SHARED_READINGS)], setup.window
    )
    if not shared.baseline.can_judge:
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
    position = shared.baseline.expectation.zones.locate(layout, rows[held])
    scores = detector.score(deviations, earlier)[held]
    calibration = Calibration(scores, position.weights.round(3), spell_length(scores))
    head = AnomalyHead(
        lineage=uuid4().hex,
        setup=setup,
        shared=shared.baseline,
        own=own,
        doubted=doubted,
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
        wild,
        sum(left_out for _, left_out in settled),
        len(doubted),
        sum(len(run) for run, _ in settled) - sum(map(len, runs)),
    )


def _read(layout: FeatureLayout, healthy: Iterable[pd.DataFrame]) -> History:
    if not layout.features:
        raise CannotLearnError('Anomaly detection needs a numeric channel with the role "sensor".')
    lengths: dict[str, int] = {}
    parts, vouched = [], set[str]()
    for readings in healthy:
        lengths = usual_lengths(layout, readings) | lengths
        parts.append(read_signals(layout, FeatureBatch(layout.definition, None, readings), lengths))
        if VOUCHED in readings:
            vouched.update(readings["device"][readings[VOUCHED]].astype(str))
    count = 0
    if parts:
        signals = Signals.join(parts)
        signals, wild = _without_wild(
            layout, signals[np.lexsort((signals.seconds, signals.device))]
        )
        rule = learn_stop_rule(layout.definition, layout.columns(signals))
        signals = running(layout, rule, signals)
        if (count := len(signals)) >= MIN_READINGS:
            setup = Setup(lengths, rule, WAVEFORM_WINDOW if lengths else WINDOW)
            return History(setup, signals, vouched, wild)
    raise CannotLearnError(
        f"Anomaly detection needs {MIN_READINGS} readings of healthy running, each with its "
        f"operating channels; this type has {count}. Import more history."
    )


def _without_wild(layout: FeatureLayout, signals: Signals) -> tuple[Signals, list[str]]:
    """And words for what was left out. A stop is far from running too, so it is not looked at."""
    rule = learn_stop_rule(layout.definition, layout.columns(signals))
    is_known = ~np.isnan(signals.operating).any(axis=1)
    rows = is_known & ~rule.claims(layout.columns(signals), len(signals))
    is_wild = np.zeros(signals.operating.shape, dtype=bool)
    is_wild[rows] = wild_operating(layout, signals[rows])
    named = []
    for feature, values, wild in zip(layout.operating, signals.operating.T, is_wild.T, strict=True):
        if count := int(wild.sum()):
            ends = " to ".join(map(feature.show, np.unique([min(values[wild]), max(values[wild])])))
            named.append(f"{feature.label} {ends} in {count:,} reading{'s' * (count > 1)}")
    return signals[is_wild.sum(axis=1) == 0], named


def _doubts(layout: FeatureLayout, runs: list[Signals], setup: Setup) -> dict[str, str]:
    """Of the devices that would get a baseline of their own, and so might learn a fault."""
    long = [run for run in runs if len(run) >= MIN_OWN_READINGS]
    if len(long) <= MIN_PEERS:
        return {}
    share = MAX_SHARED_READINGS // len(long)
    sample = Signals.join([run[sample_runs(len(run), share)] for run in long])
    return unlike_peers(layout, rough_baseline(layout, sample, setup.window), sample)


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
            if learned.baseline.can_judge:
                own[device] = learned.baseline
                kept = sample_runs(len(learned.rows), MAX_SHARED_READINGS // len(devices))
                examples.append((learned.rows[kept], learned.held_out[kept]))
    others = ~np.isin(shared.rows.device, list(own))
    return own, [*examples, (shared.rows[others], shared.held_out[others])]
