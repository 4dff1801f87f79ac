"""Compute a current state in DuckDB, from Snowflake's SQL as sqlglot translates it.

Standard input is JSON: `create`, a CREATE VIEW or CREATE DYNAMIC TABLE over RAW.PUBLIC.PEOPLE,
and `rows`, that table's rows. Rows in and out are objects of the cells that are not NULL.
"""

import json
import sys

import duckdb
import sqlglot
from sqlglot import exp

Row = dict[str, str]

METADATA = {"KAFKAMETADATA", "RECORD_METADATA"}
# The query reads these even if no row has them.
OPTIONAL = {"_KEY", "_OLD_KEY", "_UNCHANGED", "_POSITION"}


def load(db: duckdb.DuckDBPyConnection, rows: list[Row]) -> None:
    names = sorted(OPTIONAL.union(*rows))
    cells = [
        f"CAST(r ->> {i} AS {'JSON' if name in METADATA else 'VARCHAR'})"
        f" AS {exp.to_identifier(name, quoted=True).sql('duckdb')}"
        for i, name in enumerate(names)
    ]
    db.execute("ATTACH ':memory:' AS RAW; CREATE SCHEMA RAW.PUBLIC")
    db.execute(
        f"CREATE TABLE RAW.PUBLIC.PEOPLE AS SELECT {', '.join(cells)}"
        " FROM (SELECT unnest(CAST(CAST(? AS JSON) AS JSON[])) AS r)",
        [json.dumps([[row.get(name) for name in names] for row in rows])],
    )


def main() -> None:
    job = json.load(sys.stdin.buffer)
    create = sqlglot.parse_one(job["create"], read="snowflake")
    if not isinstance(create, exp.Create):
        sys.exit("sqlglot does not read the statement as a CREATE")
    db = duckdb.connect()
    load(db, job["rows"])
    query = create.expression.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
    result = db.execute(query)
    names = [column[0] for column in result.description]
    rows = [
        {name: cell for name, cell in zip(names, cells, strict=True) if cell is not None}
        for cells in result.fetchall()
    ]
    json.dump(rows, sys.stdout)


if __name__ == "__main__":
    main()
