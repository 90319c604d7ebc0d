import json
import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import psutil
import pytest
from distributed import LocalCluster

import genoprofile as gp
from cohorts import additive_cohort

OPTIONS = "--methods", "aucrf,c+t", "--folds", "3", "--threads", "1"
FITS = 14


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    return additive_cohort(400, 30, effect=1.1).write_bed(tmp_path_factory.mktemp("data") / "study")


def start(bed, out, *more):
    words = [sys.executable, "-m", "genoprofile", "profile", bed, "--out", out, *OPTIONS, *more]
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)


def results(out):
    return json.loads((out / "summary.json").read_text()), (out / "predictions.tsv").read_text()


def wait_for_a_fit(run, out):
    while not list(out.glob("folds/*.fit")):
        assert run.poll() is None
        time.sleep(0.005)


@pytest.fixture(scope="module")
def local(bed, tmp_path_factory):
    out = tmp_path_factory.mktemp("local")
    gp.profile(gp.read(bed), methods="aucrf,c+t", folds=3, out=out)
    return results(out)


def test_a_killed_run_resumes_to_the_same_result(bed, local, tmp_path):
    with start(bed, tmp_path) as run:
        wait_for_a_fit(run, tmp_path)
        run.kill()
    assert not (tmp_path / "summary.json").exists()
    finished = len(list(tmp_path.glob("folds/*.fit")))
    with start(bed, tmp_path) as run:
        assert f"Resumed, with {finished} fits" in run.communicate()[0]
    assert results(tmp_path) == local
    assert len(list((tmp_path / "folds").iterdir())) == FITS


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def test_dask_gives_the_local_result_though_a_worker_is_killed(bed, local, cluster, tmp_path):
    with start(bed, tmp_path, "--scheduler", cluster.scheduler_address) as run:
        wait_for_a_fit(run, tmp_path)
        psutil.Process(cluster.workers[0].pid).kill()
        run.communicate()
    assert run.returncode == 0
    assert results(tmp_path) == local


def test_genotypes_in_memory_reach_dask_workers(cluster):
    cohort, method = additive_cohort(300, 20), gp.Stack([gp.RandomForest(trees=20)], folds=3)
    with cluster.get_client() as client:
        spread = method.fit(cohort, executor=client.get_executor(pure=False))
    assert spread.to_bytes() == method.fit(cohort).to_bytes()


def test_threads_give_the_local_result(bed, local):
    with ThreadPoolExecutor(3) as executor:
        study = gp.profile(gp.read(bed), methods="aucrf,c+t", folds=3, executor=executor)
    assert study.auc == local[0]["auc"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_an_executor_that_forks_is_refused(bed):
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    with pytest.raises(gp.GenoprofileError, match="spawn"):
        gp.profile(gp.read(bed), executor=executor)
