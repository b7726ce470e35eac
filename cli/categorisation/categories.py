"""The categories, and a customer's correction of one."""

from hashlib import md5
from typing import Annotated

import typer

from brp.adapters.warehouse.statements import query
from brp.categorisation.categories import category_of, known_categories
from brp.domain.errors import Code, PlatformError, UsageError
from cli.categorisation.access import customers
from cli.output import Format, FormatOption, print_rows


def list_(style: FormatOption = Format.TABLE) -> None:
    """Every category."""
    levels = [name.split("/") for name in sorted(known_categories()) if "/" in name or name == "OTHER"]
    rows = [{"category_l1": first, "category_l2": next(iter(rest), None)} for first, *rest in levels]
    print_rows(rows, list(rows[0]), style)


def correct(posting_id: str, category: Annotated[str, typer.Argument(help="Such as EATING_OUT/CAFE.")]) -> None:
    """Record a customer's correction. The categorise flow applies it, and to their later postings at that merchant."""
    if not (name := category_of(*category.split("/", 1))):
        raise UsageError(f"there is no category {category}", "`brp categories list` gives them.")
    with customers() as (platform, warehouse), warehouse.writing() as session:
        digest = md5(posting_id.encode(errors="replace"), usedforsecurity=False).hexdigest()
        if not session.value(query("customers.has_posting"), digest=digest):
            raise PlatformError(Code.ID_NOT_FOUND, "no such posting has been categorised", "Check its posting_id.")
        first, _, second = name.partition("/")
        row = {"posting_id": posting_id, "category_l1": first, "category_l2": second or None}
        session.append("risk_customer.customer_corrections", [row | {"corrected_at": platform.now()}])
    print(f"Recorded {name}. The categorise flow applies it.")
