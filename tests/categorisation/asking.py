"""Categorises rows as a user does, and gives the answers."""

import csv
import json
from io import StringIO


def categorised(brp, content, *options):
    return json.loads(brp("categorise", brp.file(content), "--format", "json", *options).succeeded().out)


def answers(brp, header, rows):
    """Give each row's kind, its category if that is automatic, and its chain, without the branch."""
    text = StringIO()
    csv.writer(text).writerows([header.split(","), *rows])
    return list(map(answer, categorised(brp, text.getvalue())))


def answer(row):
    category = "/".join(filter(None, (row["category_l1"], row["category_l2"])))
    return row["kind"], category if row["routing"] == "AUTO" else None, chain_of(row)


def chain_of(row):
    return row["merchant_name"].partition(" \N{EN DASH} ")[0] if row["normalisation_confidence"] else None
