"""How to train, apart from what to train on."""

from dataclasses import dataclass

from kernreg._driver.backend import Backend
from kernreg._mercer.policy import Plan
from kernreg._qp.batch import Batch


@dataclass(frozen=True)
class Settings:
    backend: Backend
    tol: float
    max_iter: int | None
    time_limit: float | None
    began: float  # When the time limit began, on the wall clock, which machines share.
    room: float  # Bytes for kernel values.
    policy: str  # For an indefinite matrix.
    rank: int | None
    seed: int
    checks_matrix: bool  # For Mercer's condition.
    verbose: bool
    machine: str  # Its name, for messages.
    checks_model: bool = True  # That the assembled model predicts what was certified.

    @property
    def stop_at(self) -> float | None:
        return None if self.time_limit is None else self.began + self.time_limit

    def plan(self, batch: Batch) -> Plan:
        dense = self.backend.forms_matrix(batch.largest)
        sums = batch.balanced, batch.fixed_sum
        return Plan(self.policy, self.rank, self.seed, dense, *sums, self.checks_matrix)
