"""Generated tables, and random queries over them."""

from __future__ import annotations

import random
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import psycopg

JOINS = {
    ("orders", "customers"): "orders.customer_id = customers.id",
    ("items", "orders"): "items.order_id = orders.id",
    ("items", "products"): "items.product_id = products.id",
    ("products", "sellers"): "products.seller_id = sellers.id",
}
#: For each table, a column to group by and a column to add up or sort by.
COLUMNS = {
    "customers": ("city", "age"),
    "orders": ("status", "total"),
    "items": ("product_id", "quantity"),
    "products": ("category", "price"),
    "sellers": ("country", "founded"),
}


def load_tables(connection: psycopg.Connection[Any], orders: int, seed: int) -> None:
    connection.execute("SELECT setseed(%s)", [random.Random(seed).random()])
    script = Path(__file__).with_name("shop.sql").read_text()
    connection.execute(script.replace(":orders", str(orders)).encode())
    connection.execute("VACUUM ANALYZE")


def distinct_queries(count: int, rng: random.Random) -> list[str]:
    queries: dict[str, None] = {}
    while len(queries) < count:
        queries[_query(rng)] = None
    return rng.sample(list(queries), count)


def _query(rng: random.Random) -> str:
    """Join one to five tables, filter them, and count, group, or take the top rows."""
    size = rng.choice([1, 2, 2, 3, 3, 3, 4, 4, 5, 5])
    first = rng.randint(0, len(COLUMNS) - size)
    tables = list(COLUMNS)[first : first + size]
    filters = [condition for table in tables for condition in _filters(table, rng)]
    conditions = [condition for pair, condition in JOINS.items() if set(pair) <= set(tables)]
    conditions += sorted(rng.sample(filters, rng.randint(1, min(size + 1, len(filters)))))
    source = f"FROM {', '.join(tables)} WHERE {' AND '.join(conditions)}"
    group, amount = (f"{t}.{COLUMNS[t][n]}" for n, t in enumerate(rng.choices(tables, k=2)))
    return rng.choice(
        [
            f"SELECT count(*), sum({amount}) {source}",
            f"SELECT {group}, avg({amount}) {source} GROUP BY 1",
            f"SELECT {group}, {amount} {source} ORDER BY 2 DESC LIMIT {rng.choice([10, 100])}",
        ]
    )


def _filters(table: str, rng: random.Random) -> list[str]:
    def up_to(most: int) -> int:
        """Small numbers are as likely as large ones, so selectivities vary widely."""
        return round(most ** rng.random())

    day = date(2021, 1, 1) + timedelta(rng.randrange(1460))
    reviewed = f"EXISTS (SELECT FROM reviews WHERE stars <= {rng.randint(1, 4)} AND reviews.{{}})"
    return {
        "customers": [
            f"customers.city = {up_to(200)}",
            f"customers.country <= {up_to(20)}",
            f"customers.age > {rng.randint(18, 75)}",
            f"customers.segment = '{rng.choice(['business', 'student', 'private'])}'",
            reviewed.format("customer_id = customers.id"),
        ],
        "orders": [
            f"orders.placed BETWEEN '{day}' AND '{day + timedelta(up_to(700))}'",
            f"orders.total > {1000 - up_to(1000)}",
            f"orders.status = '{rng.choice(['open', 'returned', 'delivered'])}'",
        ],
        "items": [f"items.quantity >= {up_to(20)}"],
        "products": [
            f"products.category IN ({', '.join(map(str, rng.sample(range(1, 30), up_to(5))))})",
            f"products.price {rng.choice('<>')} {up_to(500)}",
            reviewed.format("product_id = products.id"),
        ],
        "sellers": [
            f"sellers.country = {up_to(20)}",
            f"sellers.founded > {rng.randint(1990, 2023)}",
        ],
    }[table]
