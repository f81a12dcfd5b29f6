"""Whatever is done to a store, nothing acknowledged vanishes unless it was deleted by name."""

import itertools
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from separatrix import SeparatrixError
from separatrix_service.store import Store, check, copy


class Crash(BaseException):
    pass


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.store, self.backup = (Store(Path(self.folder.name, n)) for n in ("store", "backup"))
        self.marks = itertools.count()
        self.acknowledged, self.old_states = {}, []
        self.is_sound, self.active = True, None

    @contextmanager
    def attempt(self):
        """Only a damaged store may refuse."""
        try:
            yield
        except SeparatrixError:
            assert not self.is_sound

    def commit(self, activate):
        mark = next(self.marks)
        return self.store.commit("m", {"mark": mark}, {"mark": mark}, activate=activate)

    @initialize()
    def start(self):
        self.train(True)

    @rule(activate=st.booleans())
    def train(self, activate):
        with self.attempt():
            card = self.commit(activate)
            assert card["version"] not in self.acknowledged
            self.acknowledged[card["version"]] = card["mark"]
            self.active = card["version"] if activate else self.active
            self.old_states.append(self.store.backend.get("m/state.json").content)

    @rule(step=st.integers(0, 3))
    def crash_while_training(self, step):
        steps, put = itertools.count(), self.store.backend.put

        def dying(*args, **options):
            if next(steps) == step:
                raise Crash
            put(*args, **options)

        with pytest.MonkeyPatch.context() as patch, pytest.raises((Crash, SeparatrixError)):  # noqa: PT012
            patch.setattr(self.store.backend, "put", dying)
            self.commit(True)

    @rule(pick=st.integers(0, 99))
    def activate(self, pick):
        for number in self.picked(pick):
            with self.attempt():
                self.store.activate("m", number)
                self.active = number

    @rule(pick=st.integers(0, 99))
    def delete_version(self, pick):
        for number in set(self.picked(pick)) - {self.active}:
            with self.attempt():
                self.store.delete(f"m@{number}")
                del self.acknowledged[number]

    @rule()
    def delete_model(self):
        if self.acknowledged:
            with self.attempt():
                self.store.delete("m")
                self.acknowledged, self.active = {}, None

    @rule(
        file=st.sampled_from(["state", "spare", "deleted"]), content=st.sampled_from([None, b"{"])
    )
    def damage(self, file, content):
        key, self.is_sound = f"m/{file}.json", False
        self.store.backend.put(key, content) if content else self.store.backend.delete(key)

    @rule(pick=st.integers(0, 99))
    def restore_only_an_old_state_file(self, pick):
        self.store.backend.put("m/state.json", self.old_states[pick % len(self.old_states)])
        self.is_sound = False

    @rule()
    def repair(self):
        list(check(self.store, repair=True))
        for number, mark in self.acknowledged.items():
            assert self.store.load(f"m@{number}")[1]["mark"] == mark

    @rule()
    def back_up(self):
        outcomes = list(copy(self.store, self.backup))
        if self.is_sound:
            assert not any(outcome.faults for outcome in outcomes)
            for number, mark in self.acknowledged.items():
                assert self.backup.load(f"m@{number}")[1]["mark"] == mark

    @rule()
    def restore(self):
        list(copy(self.backup, self.store))
        if self.is_sound and self.active is None:
            cards = self.store.models().items
            self.active = next((card["version"] for card in cards if card["active"]), None)

    @invariant()
    def nothing_has_vanished(self):
        for number, mark in self.acknowledged.items():
            assert b'"mark":%d}' % mark in self.store.backend.get(f"m/v{number}.card.json").content
            assert self.store.backend.get(f"m/v{number}.joblib")
            if self.is_sound:
                assert self.store.load(f"m@{number}")[1]["mark"] == mark
        if self.is_sound and self.active:
            assert self.store.resolve("m").number == self.active

    def picked(self, pick):
        numbers = sorted(self.acknowledged)
        return numbers[pick % len(numbers) :][:1] if numbers else []

    def teardown(self):
        with self.folder:
            self.repair()


TestLife = Life.TestCase
TestLife.settings = settings(
    max_examples=60, stateful_step_count=25, derandomize=True, deadline=None, database=None
)
