"""Fit a folder of Parquet files, with text columns and gaps, on a local Dask cluster."""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import dbl

FILES, ROWS_IN_A_FILE = 4, 5000


def write_orders(folder: Path) -> None:
    """Make up orders, whose chance of a return depends on the carrier, the price and the note."""
    random = np.random.default_rng(0)
    for number in range(FILES):
        orders = pd.DataFrame(
            {
                "customer": random.integers(4000, size=ROWS_IN_A_FILE),
                "carrier": random.choice(["Post", "Courier", "Locker", None], ROWS_IN_A_FILE),
                "note": random.choice(["gift", "two sizes", "urgent", None], ROWS_IN_A_FILE),
                "price": random.lognormal(3, 1, ROWS_IN_A_FILE),
            }
        )
        odds = 6 * (orders.note == "two sizes") + 2 * (orders.carrier == "Locker")
        odds += 2 * np.log(orders.price) - 10
        orders["returned"] = random.logistic(size=ROWS_IN_A_FILE) < odds
        orders.loc[random.random(ROWS_IN_A_FILE) < 0.1, "price"] = None
        orders.to_parquet(folder / f"orders-{number}.parquet")


def main() -> None:
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(**options) as cluster,
        Client(cluster),
    ):
        write_orders(Path(folder))
        orders = dd.read_parquet(folder)
        X, y = orders[["carrier", "note", "price"]], orders["returned"]
        model = dbl.KNRClassifier(random_state=0)
        dbl.dask.fit(model, X, y, groups=orders["customer"], sample_size=5000, n_passes=4)
    print(model.certify())
    print(model.predict({"carrier": "Locker", "note": "two sizes", "price": None}))


if __name__ == "__main__":
    main()
