"""Any order of readings, steps, work, corrections and withdrawals ends as the facts imply."""

from contextlib import suppress
from datetime import timedelta
from itertools import pairwise

import pytest
from django.db import transaction
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from fleet.validation.errors import ConflictError
from maintenance.alerts import triage
from maintenance.alerts.sweep import end_shelves
from maintenance.models import Action, AlertEvent
from maintenance.work import actions, breakdowns, work_orders
from maintenance.work.service import set_service
from scoring.pipeline.status import devices_with_status
from tests.plant import actor, minutes_ago, reading, send

HEAT = {"clear": 20, "review": 85, "stop": 99}
EVENT_OF = {"repair": "repair", "tool_change": "renewal"}
LIVE = {"open", "acknowledged", "shelved"}
STEPS = {  # The states that allow each, and where it leads.
    "acknowledge": ({"open", "shelved"}, {"open": "acknowledged", "shelved": "acknowledged"}),
    "assign": (LIVE, {"acknowledged": "open"}),
    "comment": ({*LIVE, "resolved"}, {}),
    "shelve": (LIVE, dict.fromkeys(LIVE, "shelved")),
    "unshelve": ({"shelved"}, {"shelved": "open"}),
    "resolve": (LIVE, dict.fromkeys(LIVE, "resolved")),
}

slots = st.integers(0, 9)  # Few, so that things often happen at the same time.
picks = st.integers(0, 5)
work = st.fixed_dictionaries(
    {
        "kind": st.sampled_from([*EVENT_OF, "inspection"]),
        "finding": st.sampled_from(["", "confirmed"]),
    }
)
modes = st.sampled_from(["", "seal"])


def pick(things, number):
    return list(things)[number % len(things)]


class Plant(RuleBasedStateMachine):
    """It keeps the bare facts, and works out what they imply without the product's rules."""

    def __init__(self, pump_type):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.pump, self.who = pump_type.devices.create(name="pump"), actor()
        self.start = minutes_ago(45)
        self.bands, self.flags, self.work, self.reports, self.finished = {}, set(), {}, {}, {}
        self.closed, self.history = {}, []  # `closed` has each closed alert's last bad reading.
        self.service, self.has_been_away = "in_service", False

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def at(self, slot):
        return self.start + timedelta(minutes=4 * slot)

    def send(self, time):
        values = {"heat": HEAT[self.bands[time]], "failure": int(time in self.flags)}
        send(self.pump.machine_type, reading(values, "pump", time))

    @rule(slot=slots, band=st.sampled_from(list(HEAT)), is_flagged=st.sampled_from([0, 0, 0, 1]))
    def measure(self, slot, band, is_flagged):
        time = self.at(slot)
        self.bands.setdefault(time, band)
        self.flags = self.flags | {time} if is_flagged else self.flags - {time}
        self.send(time)

    @precondition(lambda self: self.pump.alerts.exists())
    @rule(step=st.sampled_from(list(STEPS)))
    def triage(self, step):
        alert, (sources, targets) = self.pump.alerts.latest("pk"), STEPS[step]
        details = {"note": "Seen.", "reason": "Known.", "until": minutes_ago(-9)}
        refused = triage.take_on_all(triage.named(step, self.who, details), [alert.pk])
        assert bool(refused) == (alert.state not in sources)
        assert self.pump.alerts.latest("pk").state == targets.get(alert.state, alert.state)
        if step == "resolve" and not refused:
            self.closed[alert.pk] = alert.last_seen

    @precondition(lambda self: self.closed)
    @rule(number=picks)
    def undo_a_close(self, number):
        with suppress(ConflictError):
            triage.take(triage.Reopening(self.who), pk := pick(self.closed, number))
            del self.closed[pk]

    @precondition(lambda self: self.pump.alerts.filter(state="shelved").exists())
    @rule()
    def wait_out_the_shelf(self):
        self.pump.alerts.live().update(shelved_until=minutes_ago(1))
        end_shelves()
        assert self.pump.alerts.live().get().state == "open"

    @rule(slot=slots, details=work, is_planned=st.booleans())
    def log(self, slot, details, is_planned):
        details = details | {"time": self.at(slot)}
        if is_planned and self.service != "retired":
            order = work_orders.plan(self.pump, self.who, kind=details["kind"])
            action = work_orders.close(order, self.who, **details)
            self.finished[order] = action
        else:
            action = actions.log_action(self.pump, actor=self.who, **details)
        self.work[action] = details

    @precondition(lambda self: self.work)
    @rule(number=picks, slot=slots, details=work)
    def correct(self, number, slot, details):
        action = pick(self.work, number)
        self.work[action] = details | {"time": self.at(slot)}
        actions.correct_action(action, self.who, **self.work[action])

    @precondition(lambda self: self.work)
    @rule(number=picks)
    def withdraw(self, number):
        actions.withdraw_action(action := pick(self.work, number), self.who)
        del self.work[action]

    @rule(slot=slots, mode=modes)
    def report(self, slot, mode):
        if self.at(slot) in {time for time, _ in self.reports.values()}:
            with pytest.raises(ConflictError):
                breakdowns.report(self.pump, self.who, self.at(slot), mode)
        else:
            breakdown = breakdowns.report(self.pump, self.who, self.at(slot), mode)
            self.reports[breakdown] = self.at(slot), mode

    @precondition(lambda self: self.reports)
    @rule(number=picks, slot=slots, mode=modes)
    def correct_a_report(self, number, slot, mode):
        with suppress(ConflictError):
            breakdowns.correct(breakdown := pick(self.reports, number), self.at(slot), mode)
            self.reports[breakdown] = self.at(slot), mode

    @precondition(lambda self: self.reports)
    @rule(number=picks)
    def withdraw_a_report(self, number):
        breakdowns.withdraw(breakdown := pick(self.reports, number), self.who)
        del self.reports[breakdown]

    @rule(service=st.sampled_from(["in_service", "in_service", "out_of_service", "retired"]))
    def change_service(self, service):
        is_return = service == "in_service" != self.service
        if is_return and self.bands and self.bands[max(self.bands)] == "clear":
            unmended = self.pump.alerts.filter(resolved_by_action=None)
            self.closed |= dict(unmended.values_list("pk", "last_seen"))
        set_service(self.pump, service, self.who)
        self.service = service
        self.has_been_away |= service != "in_service"

    @property
    def fixes(self):
        return sorted(each["time"] for each in self.work.values() if each["kind"] in EVENT_OF)

    @property
    def failures(self):
        """All is within an hour, so a report is of a flagged failure if there is one."""
        return self.flags or {time for time, _ in self.reports.values()}

    @invariant()
    def holds_what_the_facts_imply(self):
        send(self.pump.machine_type)  # The worker scores what a change has marked.
        self.check_alerts()
        self.check_life_events()
        self.check_orders()
        history = list(AlertEvent.objects.values())
        assert history[: len(self.history)] == self.history
        self.history = history

    def check_alerts(self):
        alerts = list(self.pump.alerts.order_by("pk"))
        closed_stops = [
            self.closed[a.pk] for a in alerts if a.pk in self.closed and a.band == "stop"
        ]
        settled = {
            "review": max([self.at(-1), *self.fixes, *self.closed.values()]),
            "stop": max([self.at(-1), *self.fixes, *closed_stops]),
        }
        bad = {time for time, band in self.bands.items() if time > settled.get(band, time)}
        is_live = any(alert.is_live for alert in alerts)
        if self.service != "in_service" or not bad:
            assert not is_live
        elif max(self.bands) in bad or not self.has_been_away:
            assert is_live
        logged = Action.objects.in_bulk()
        for alert in alerts:
            assert bool(alert.shelved_until) == (alert.state == "shelved")
            mend = logged.get(alert.resolved_by_action_id)
            first = next((time for time in self.fixes if time >= alert.last_seen), None)
            assert (mend and mend.time) == first
            assert not mend or mend.alert_id
        if len(alerts) == 1:
            for action in logged.values():
                end = mend.time if mend else action.time
                assert bool(action.alert_id) == (alerts[0].first_seen <= action.time <= end)

    def check_life_events(self):
        expected = {("failure", time) for time in self.failures}
        findings = set()
        for each in self.work.values():
            if each["kind"] in EVENT_OF:
                expected.add((EVENT_OF[each["kind"]], each["time"]))
            if each["finding"]:
                findings.add(each["time"])
        # From one fix to the next, the first finding averts, unless the machine fails meanwhile.
        for start, end in pairwise([self.at(-1), *self.fixes, self.at(99)]):
            found = [time for time in findings if start < time <= end]
            if found and not any(start < time <= end for time in self.failures):
                expected.add(("averted", min(found)))
        assert set(self.pump.life_events.values_list("kind", "time")) == expected

    def check_orders(self):
        last_fix = max(self.fixes, default=self.at(-1))
        repairs = [
            ("repair", "Breakdown: seal" if mode else "Breakdown")
            for time, mode in self.reports.values()
            if time > last_fix
        ]
        undone = [
            (order.kind, "")
            for order, action in self.finished.items()
            if action not in self.work or (self.work[action]["kind"] == "inspection" != order.kind)
        ]
        planned = self.pump.work_orders.filter(state="planned").values_list("kind", "note")
        assert sorted(planned) == ([] if self.service == "retired" else sorted(repairs + undone))
        if self.service == "in_service":
            doubt, status = devices_with_status(self.who).values_list("doubt", "status").get()
            assert (doubt == "broken down") == bool(repairs)
            assert not (repairs and status == "clear")


def test_any_order_ends_in_the_state_that_the_facts_imply(pump_type):
    quick = settings(max_examples=8, stateful_step_count=20, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Plant(pump_type), settings=quick)
