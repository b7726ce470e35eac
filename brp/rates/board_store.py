"""Reads what the board is made from, and stores the board whenever a change may have altered it."""

from collections import defaultdict
from datetime import datetime, timedelta

from brp.core.text import Row
from brp.core.vocabulary import Pair
from brp.rates.board import NEVER, BoardRate, ManualRate, Offers, boards_from
from brp.rates.crosses import eight_places
from brp.rates.snapshots import read_order, read_snapshots
from brp.warehouse.schema import query
from brp.warehouse.session import Session

_INPUTS = {"fx_snapshots", "held_fx_spot", "decisions", "retractions", "order_changes", "suspensions", "policies"}
"""New rows in these tables can change the board."""


def read_board_offers(session: Session, now: datetime, only_fetched: bool) -> Offers:
    """Read what the board is made from. With `only_fetched`, a held rate that came by hand says nothing of its feed."""
    snapshots = read_snapshots(session)
    newest = [max(rate.valid_at for rate in rates) for rates in snapshots.values()]
    held_at: dict[tuple[str, Pair], list[datetime]] = defaultdict(list)
    for row in session.rows(query("board.held"), only_fetched=only_fetched, since=min(newest)) if newest else ():
        for pair in ((row["base_currency"], row["quote_currency"]), (row["quote_currency"], row["base_currency"])):
            held_at[row["provider_id"], pair].append(row["valid_at"])
    loads = session.rows(query("board.loads"))
    return Offers(
        snapshots,
        read_order(session),
        leads={row["provider_id"]: timedelta(seconds=row["lead_seconds"]) for row in loads if row["lead_seconds"]},
        held_at=held_at,
        overrides=[ManualRate(**row) for row in session.rows(query("board.overrides"))],
        suspended=suspended_names(session),
    )


def suspended_names(session: Session) -> list[str]:
    return [name for (name,) in session.run(query("board.suspended"))[1]]


def remake_board(session: Session, now: datetime, only_fetched: bool) -> None:
    """Store the board afresh, if the session has appended anything that bears on it since it was last made."""
    import polars as pl  # Commands that only read never get here.

    if not session.appended_to & _INPUTS:
        return
    offers = read_board_offers(session, now, only_fetched)
    rows: list[Row] = []
    standing: dict[Pair, tuple[BoardRate, Row]] = {}
    loads = {row["load_seq"]: row for row in session.rows(query("board.loads"))}
    board_seq = session.next("fx_boards", "board_seq")
    for start, board in boards_from(offers, now):
        for pair in [pair for pair, (rate, _) in standing.items() if board.get(pair) != rate]:
            standing.pop(pair)[1]["until_at"] = start
        for pair in board.keys() - standing.keys():
            rows.append({"board_seq": board_seq, "from_at": start, "until_at": NEVER, **as_row(board[pair], loads)})
            standing[pair] = board[pair], rows[-1]
    session.append("fx_boards", [{"board_seq": board_seq, "written_at": now}])
    session.append_frame("fx_board_rates", pl.DataFrame(rows, infer_schema_length=None))
    session.appended_to.clear()


def as_row(rate: BoardRate, loads: dict[int, Row]) -> Row:
    """Round a board's rate, and name the load or the override that it comes from."""
    if rate.override:
        source = {"source_version": rate.override.override_id, "ingested_at": rate.override.approved_at}
    else:
        source = {name: loads[rate.load_seq or 0][name] for name in ("source_version", "ingested_at")}
    return {
        "base_currency": rate.pair[0],
        "quote_currency": rate.pair[1],
        "mid_rate": rate.mid_rate,
        "bid_rate": rate.bid and eight_places(rate.bid),
        "ask_rate": rate.ask and eight_places(rate.ask),
        "valid_at": rate.valid_at,
        "stale_after": rate.stale_after,
        "is_derived": rate.is_derived,
        "provider_id": rate.provider_id,
        **source,
        "in_place_of": rate.in_place_of,
        "exact_mid": str(rate.mid),
        "row_ids": " ".join(str(leg.row_id) for leg in rate.legs),
    }
