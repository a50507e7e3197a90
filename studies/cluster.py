"""Running a study's tasks on a Dask cluster."""

from collections.abc import Iterator, Sequence
from threading import Lock

import cloudpickle

from auctionlab.common.cache import Arrays, adopt, used_entries
from auctionlab.common.digests import code_version
from auctionlab.common.errors import InputError
from auctionlab.scenarios.plugins import Registrations
from auctionlab.studies.workers import Work, one_blas_thread

_CONNECT_SECONDS = 10
_one_at_a_time = Lock()  # torch's generator and thread count belong to the whole process


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--cluster needs Dask. Install the extra: pip install ".[dask]"') from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--cluster {address}: cannot reach a Dask scheduler there: {error}") from None

    @property
    def workers(self) -> int:
        return len(self._client.nthreads())

    def run(self, tasks: Sequence[Work[dict[str, Arrays]]]) -> Iterator[tuple[int, dict[str, Arrays]]]:
        """Yield each task's index and units as it finishes. Dask runs a lost worker's tasks again."""
        from distributed import as_completed

        setting = (code_version(), cloudpickle.dumps(Registrations()), used_entries())
        shared = self._client.submit(tuple, setting, pure=False)
        futures = (
            self._client.submit(_work, i, cloudpickle.dumps(t), shared, pure=False)
            for i, t in enumerate(tasks)
        )
        for _, finished in as_completed(futures, with_results=True, loop=self._client.loop):
            yield finished

    def close(self) -> None:
        self._client.close()


def _work(
    index: int, task: bytes, setting: tuple[str, bytes, dict[str, bytes]]
) -> tuple[int, dict[str, Arrays]]:
    version, registrations, fits = setting
    if version != code_version():
        raise InputError(
            "--cluster: a worker has another version of auctionlab. Install the same one on all."
        )
    with _one_at_a_time, one_blas_thread():
        cloudpickle.loads(registrations).install()
        adopt(fits)
        work: Work[dict[str, Arrays]] = cloudpickle.loads(task)
        return index, work(lambda: None)
