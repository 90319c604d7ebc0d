import multiprocessing
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import genoprofile as gp
from cohorts import additive_cohort

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def fit_or_explain(method, cohort, answers):
    try:
        method.fit(cohort)
    except gp.GenoprofileError as error:
        answers.put(str(error))


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_to_spawn():
    method, cohort = gp.RandomForest(trees=5), additive_cohort()
    method.fit(cohort)
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    context.Process(target=fit_or_explain, args=(method, cohort, answers), daemon=True).start()
    assert "spawn" in answers.get(timeout=60)
    with ProcessPoolExecutor(1, context) as pool, pytest.raises(gp.GenoprofileError, match="spawn"):
        gp.cross_validate(method, cohort, executor=pool)


def test_spawned_workers_give_the_local_result():
    method, cohort = gp.RandomForest(trees=10), additive_cohort()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        remote = gp.cross_validate(method, cohort, executor=pool)
    assert remote.predictions.equals(gp.cross_validate(method, cohort).predictions)


def test_a_mapped_cohort_pickles_as_its_path(tmp_path):
    cohort = gp.read(additive_cohort(4000, 500).write_bed(tmp_path / "a"))
    assert len(pickle.dumps(cohort.genotypes)) < cohort.genotypes.packed_bytes / 10
    assert (pickle.loads(pickle.dumps(cohort)).to_numpy() == cohort.to_numpy()).all()


@posix_only
def test_ctrl_c_stops_a_forest_that_would_take_minutes():
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
import numpy as np, genoprofile as gp
from genoprofile.runtime import Task
rng = np.random.default_rng(0)
cohort = gp.Cohort.from_numpy(rng.integers(0, 3, (500, 20_000)), outcome=rng.random(500) < 0.5)
Task.report = lambda task, *_: task.label == "Growing trees" and print("growing", flush=True)
try:
    gp.RandomForest(trees=100_000, mtry=20_000).fit(cohort)
except KeyboardInterrupt:
    print("stopped with", gp.RandomForest(trees=9).fit(cohort).options["trees"])
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout.readline() == "growing\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[0].endswith("stopped with 9\n")


def test_python_threads_can_share_a_cohort():
    method, cohort = gp.AUCRF(trees=10), additive_cohort()
    with ThreadPoolExecutor(4) as pool:
        saved = set(pool.map(lambda _: method.fit(cohort, inference=False).to_bytes(), range(8)))
    assert len(saved) == 1


def test_a_job_that_cannot_fit_in_memory_is_refused():
    cohort = additive_cohort(1_000_000, 1, causal=0)
    with pytest.raises(gp.ResourceError, match="GB of memory"):
        gp.RandomForest(trees=1_000_000).fit(cohort)
