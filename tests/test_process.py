"""Memory, threads, fork, exit and Ctrl-C. Each script runs in a process of its own."""

import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed
from samples import blobs
from sklearn.base import clone
from threadpoolctl import threadpool_info

import dbl

pytestmark = pytest.mark.slow

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def run(script):
    prelude = "import os, signal, numpy as np, dbl\nrandom = np.random.default_rng(0)\n"
    # The time-out only turns a hang into a failure.
    result = subprocess.run(
        [sys.executable, "-P", "-c", prelude + textwrap.dedent(script)],
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@linux_only
def test_search_needs_no_table_of_queries_by_points():
    """The table would take 160 GB in float32; the process may grow by half a gigabyte."""
    script = """
        import resource
        points = random.random((200_000, 2), dtype="f4")
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**29,) * 2)
        for algorithm in ["brute", "cover_tree"]:
            distances, _ = dbl.Index(points, algorithm=algorithm, n_jobs=2).query(points, 2)
            print(distances[:, 0].max())
    """
    assert run(script).split() == ["0.0", "0.0"]


def test_a_forked_child_can_search():
    script = """
        points = random.random((3000, 4))
        index = dbl.Index(points, n_jobs=2)
        expected = index.query(points, 3)[1]
        if os.fork() == 0:
            os._exit(int((index.query(points, 3)[1] != expected).any()))
        print(os.wait()[1])
    """
    assert run(script) == "0"


def test_ctrl_c_stops_work_that_would_take_hours():
    script = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        strings = ["a" * 3_000_000, "b" * 3_000_000, "c" * 3_000_000]
        model = dbl.KNRClassifier().fit(["cat", "dog"], [0, 1])
        rows = random.random((200_000, 20))
        for work in [
            lambda: model.fit(strings, [0, 1, 2]),
            lambda: model.set_params(n_representatives=50_000).fit(rows, rows[:, 0] > 0.5),
            lambda: dbl.Index(strings, "levenshtein", "cover_tree"),
            lambda: dbl.Index(strings[:1], "levenshtein").query(["a", strings[1]]),
            lambda: dbl.Index(rows, dbl.metrics.Minkowski(0.7)).query(rows),
        ]:
            signal.setitimer(signal.ITIMER_REAL, 0.4)
            try:
                work()
            except KeyboardInterrupt:
                print(*model.predict(["dig"]))
    """
    assert run(script).split() == ["1"] * 5


@linux_only
def test_a_threadpoolctl_limit_is_honoured():
    script = """
        from threadpoolctl import threadpool_limits
        points = random.random((3000, 4))
        before = len(os.listdir("/proc/self/task"))
        with threadpool_limits(1, "openmp"):
            dbl.KNRClassifier().fit(points, points[:, 0] > 0.5)
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run(script) == "0"


def test_python_threads_share_a_model():
    X, y = blobs(3000)
    model = dbl.KNRClassifier(random_state=0).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(model.predict_proba, [X] * 12):
            np.testing.assert_array_equal(result, model.predict_proba(X))


def test_a_forked_child_can_fit_and_predict():
    script = """
        X = random.random((3000, 4))
        model = dbl.KNRClassifier(rank=2, random_state=0, n_jobs=2)
        expected = model.fit(X, X.argmax(axis=1)).predict_proba(X)
        if os.fork() == 0:
            before = model.predict_proba(X)
            after = model.fit(X, X.argmax(axis=1)).predict_proba(X)
            os._exit(int((before != expected).any() or (after != expected).any()))
        print(os.wait()[1])
    """
    assert run(script) == "0"


def test_a_fork_leaves_the_child_neither_the_blas_lock_nor_its_limit():
    script = """
        import threading, time
        from threadpoolctl import threadpool_info, threadpool_limits
        from dbl._blas import one_thread
        threadpool_limits(2)
        X, limits, is_limited = random.random((300, 4)), threadpool_info(), threading.Event()
        def hold_the_limit():
            with one_thread():
                is_limited.set()
                time.sleep(0.3)
        threading.Thread(target=hold_the_limit).start()
        is_limited.wait()
        if os.fork() == 0:
            signal.alarm(20)
            dbl.KNRClassifier(rank=2).fit(X, X.argmax(axis=1))
            os._exit(int(threadpool_info() != limits))
        print(os.wait()[1])
    """
    assert run(script) == "0"


@pytest.mark.parametrize(
    "settings", ["rank=2", "trace_norm=4.0", "parliament='kmeans', metric=dbl.metrics.whitened()"]
)
def test_a_fork_amid_another_threads_fit_changes_nothing(settings):
    script = f"""
        import threading, time
        from threadpoolctl import threadpool_info, threadpool_limits
        threadpool_limits(2)
        X = random.random((300, 100))
        def answer():
            model = dbl.KNRClassifier(30, 3, **dict(dict(parliament="random"), {settings}))
            model.set_params(random_state=0).fit(X, X[:, :8].argmax(axis=1))
            return model.predict_proba(X).tolist()
        def keep_fitting():
            while True:
                answer()
        expected = answer(), threadpool_info()
        threading.Thread(target=keep_fitting, daemon=True).start()
        for _ in range(8):
            time.sleep(0.01 * random.random())
            if os.fork() == 0:
                signal.alarm(60)
                os._exit(int((answer(), threadpool_info()) != expected))
            assert os.wait()[1] == 0
        print("same")
    """
    assert run(script) == "same"


def test_a_fork_amid_another_threads_search_leaves_no_lock_taken():
    script = """
        import threading
        X, searching = random.random((40, 1)), threading.Event()
        def distance(a, b):
            if threading.current_thread().daemon:
                searching.set()
                threading.Event().wait()
            return abs(a[0] - b[0])
        def fit():
            return dbl.KNRRegressor(4, 1, metric=distance, parliament="random").fit(X, X[:, 0])
        threading.Thread(target=fit, daemon=True).start()
        searching.wait()
        if os.fork() == 0:
            signal.alarm(20)
            fit()
            os._exit(0)
        print(os.wait()[1])
    """
    assert run(script) == "0"


@pytest.mark.parametrize(
    "work",
    [
        "model.predict(X)",
        "model.fit(X, y)",
        "dbl.Index(X, dbl.metrics.Minkowski(0.1)).query(np.tile(X, (100, 1)))",
        "dbl.Index(X, lambda a, b: abs(a - b).sum()).query(X)",
        "dbl.Index(X, lambda a, b: model.predict_proba([a]).max()).query(X)",
        "dbl.Winnow().fit(X, y)",
        "np.unique(np.tile(y, 500))",  # Fits call it, and it takes the GIL in a destructor.
    ],
)
def test_python_exits_cleanly_while_a_daemon_thread_works(work):
    script = f"""
        import sys, threading, time
        X = random.random((2000, 8))
        y = X.argmax(axis=1)
        model = dbl.KNRClassifier(50, 3, n_jobs=2).fit(X, y)
        def keep_working():
            while True:
                {work}
        thread = threading.Thread(target=keep_working, daemon=True)
        thread.start()
        time.sleep(0.2)
        print(thread.is_alive(), flush=True)

        class SlowOutput:
            "Python flushes it while it exits, so the thread has time to ask for the GIL."
            def flush(self, sleep=time.sleep):
                sleep(0.15)
        sys.stdout = SlowOutput()
    """
    assert run(script) == "True"


def test_a_python_metric_runs_on_the_calling_thread(random):
    threads = set()

    def distance(a, b):
        threads.add(threading.get_ident())
        return abs(a[0] - b[0])

    dbl.Index(random.random((50, 1)), distance, n_jobs=2).query(random.random((500, 1)))
    assert threads == {threading.get_ident()}


@linux_only
def test_n_jobs_follows_the_affinity_as_it_changes():
    script = """
        from dbl._inputs.settings import read_threads
        read_threads(-1)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        points, before = random.random((3000, 4)), len(os.listdir("/proc/self/task"))
        for n_jobs in [-1, -2, 8]:
            dbl.Index(points, n_jobs=n_jobs).query(points)
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run(script) == "0"


def test_n_jobs_counts_back_from_the_processors_that_joblib_allows():
    """joblib is what reads a container's quota."""
    script = """
        import joblib
        from dbl._inputs.settings import read_threads
        joblib.cpu_count = lambda: 6
        print(*map(read_threads, [-1, -2, -9, 4, 9]))
    """
    assert run(script) == "6 5 1 4 6"


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib_workers_fit_and_predict_alike(backend):
    (X, y), limits = blobs(1000), threadpool_info()
    model = dbl.KNRClassifier(rank=2, random_state=0).fit(X, y)
    jobs = [
        delayed(model.predict_proba)(X),
        *[delayed(lambda: clone(model).fit(X, y).predict_proba(X))()] * 3,
    ]
    for result in Parallel(2, backend=backend)(jobs):
        np.testing.assert_array_equal(result, model.predict_proba(X))
    assert threadpool_info()[: len(limits)] == limits


@linux_only
def test_what_is_past_a_limit_is_refused_with_no_memory_to_spare():
    script = """
        import resource
        from scipy import sparse
        many, text = 2**31, bytes(2**31)  # whose pages are never touched
        rows, column = np.broadcast_to(np.uint8(0), (many, 2)), range(many)
        model = dbl.KNRClassifier().fit([[0, 0], [1, 1]], [0, 1])
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**28,) * 2)
        for work in [
            lambda: dbl.Index(rows),
            lambda: dbl.Index([[0, 0]]).query(rows),
            lambda: dbl.Index(sparse.coo_array((many, 2))),
            lambda: dbl.Index(column, lambda a, b: 0),
            lambda: dbl.Index([b"a", text], "levenshtein"),
            lambda: dbl.metrics.ShortestPath(sparse.coo_array((many, many))),
            lambda: model.predict(rows),
            lambda: model.partial_fit(rows, column),
            lambda: dbl.KNRRegressor().fit(rows, column),
            lambda: dbl.KNRClassifier().fit(rows[:, 0], column),
            lambda: dbl.KNRClassifier().fit([b"a", text], [0, 1]),
            lambda: dbl.KNNClassifier().fit(rows, column),
            lambda: dbl.Winnow().fit(rows, column),
            lambda: dbl.Certified(model).fit(rows, rows[:, 0]),
            lambda: dbl.MarginProfile(column),
            lambda: dbl.bounds.holdout(dbl.Winnow().fit(np.eye(2), [0, 1]), rows, column),
            lambda: dbl.RandomProjection(many).fit([[0]]),
        ]:
            try:
                work()
            except ValueError as error:
                print("the limit is" in str(error))
    """
    assert run(script).split() == ["True"] * 17


@linux_only
def test_thousands_of_fits_and_predictions_leak_nothing():
    script = """
        import ctypes, gc, sys
        class Heap(ctypes.Structure):
            _fields_ = [("counts", ctypes.c_size_t * 10)]
        read_heap = ctypes.CDLL(None).mallinfo2
        read_heap.restype = Heap

        X, y, nodes = random.random((12, 2)), np.arange(12) % 2, np.arange(12)
        drawn = {"parliament": "random", "n_representatives": 4, "holdout": 2, "n_jobs": 1}
        graph = dbl.metrics.ShortestPath(np.eye(12, k=1))
        usual = [
            (dbl.KNRClassifier(loss="absolute", **drawn), X),
            (dbl.KNRClassifier(**drawn), [str(node) for node in nodes]),
            (dbl.KNRRegressor(metric=graph, **drawn), nodes),
            (dbl.KNRRegressor(metric=lambda a, b: abs(a - b), **drawn), nodes),
            (dbl.KNNClassifier(metric=dbl.metrics.Mahalanobis(np.eye(2)), n_jobs=1), X),
        ]
        def used_after(rounds):
            for _ in range(rounds):
                for model, points in [*usual * 10, (dbl.KNRClassifier(n_jobs=1), X)]:
                    model.fit(points, y).predict(points)
            gc.collect()
            heap = read_heap().counts
            return np.array([heap[4] + heap[7], sys.getallocatedblocks(), sys.getrefcount(X)])
        before = used_after(10)
        print(*used_after(50) - before)
    """
    heap_bytes, objects, references = map(int, run(script).split())
    assert heap_bytes < 12_000  # the least leak in one of the models would be 16,000
    assert objects < 500  # libraries fill their caches; a leak in each call would be 2,500
    assert references == 0
