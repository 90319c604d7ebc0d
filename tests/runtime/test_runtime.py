import multiprocessing
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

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


def test_the_default_process_pool_serves_a_script_that_imports_polars(tmp_path):
    (tmp_path / "script.py").write_text("""
from concurrent.futures import ProcessPoolExecutor
import numpy as np, polars, genoprofile as gp
if __name__ == "__main__":
    counts = np.random.default_rng(0).integers(0, 3, (100, 5))
    job = gp.RandomForest(trees=5), gp.Cohort.from_numpy(counts, outcome=counts[:, 0] > 0)
    with ProcessPoolExecutor(1) as pool:
        print(gp.cross_validate(*job, executor=pool).auc == gp.cross_validate(*job).auc)
""")
    words = [sys.executable, tmp_path / "script.py"]
    assert subprocess.run(words, capture_output=True, timeout=300).stdout.strip() == b"True"


def test_blas_threads_are_held_to_one_and_change_no_result(monkeypatch):
    people = gp.simulate.genotypes(samples=600, variants=2000, populations=3, fst=0.05)
    seen, eigh = set(), np.linalg.eigh

    def watched(*arguments, **options):
        seen.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return eigh(*arguments, **options)

    monkeypatch.setattr(np.linalg, "eigh", watched)
    results = []
    for count in 1, 2:
        with threadpool_limits(count):
            results.append(gp.pca(people).scores)
    assert seen == {1}
    assert results[0].equals(results[1])
