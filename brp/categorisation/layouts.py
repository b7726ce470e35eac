"""The layouts in which banks export an account's transactions."""

from dataclasses import dataclass, field

from brp.categorisation.postings import MoneyOut
from brp.domain.reading.tables import label


@dataclass(frozen=True)
class Layout:
    """A layout is known by its `headings`, and says which columns give each field.

    The description is the first of its columns that holds a name. What the others hold becomes the memo.
    """

    name: str
    headings: str
    description: tuple[str, ...]
    columns: dict[str, str] = field(default_factory=dict)
    """This gives the heading of each field whose heading is not a usual one."""
    money_out: MoneyOut | None = "negative"
    jurisdiction: str | None = None

    def fits(self, header: list[str]) -> bool:
        return set(map(label, self.headings.split(","))) <= set(map(label, header))


_NZ_DETAILS = ("Particulars", "Code", "Reference")
LAYOUTS = [
    Layout(
        "ANZ New Zealand",
        "Type,Details,Particulars,Code,Reference,Amount",
        ("Details", "Code", "Particulars", "Reference"),  # A Visa purchase has the card in Details, the shop in Code.
        {"channel": "Type"},
        jurisdiction="NZ",
    ),
    Layout(
        "ANZ New Zealand, credit card",
        "Card,Type,Amount,Details,TransactionDate",
        ("Details",),
        {"direction": "Type"},
        money_out=None,
        jurisdiction="NZ",
    ),
    Layout(
        "ASB",
        "Unique Id,Tran Type,Payee,Memo,Amount",
        ("Payee", "Memo"),
        {"channel": "Tran Type", "posting_id": "Unique Id"},
        jurisdiction="NZ",
    ),
    Layout(
        "ASB, credit card",
        "Date of Transaction,Unique Id,Tran Type,Description,Amount",
        ("Description",),
        {"posted_at": "Date of Transaction", "posting_id": "Unique Id"},
        money_out="positive",
        jurisdiction="NZ",
    ),
    Layout(
        "BNZ",
        "Amount,Payee,Particulars,Code,Reference,Tran Type",
        ("Payee", *_NZ_DETAILS),
        {"channel": "Tran Type"},
        jurisdiction="NZ",
    ),
    Layout(
        "Kiwibank",
        "Description,Transaction Code,Other Party Name,Amount",
        ("Description", *_NZ_DETAILS),
        {"channel": "Transaction Code"},
        jurisdiction="NZ",
    ),
    Layout(
        "Kiwibank, older",
        "Memo/Description,TP ref,TP part,TP code,Amount",
        ("Memo/Description", "TP part", "TP code", "TP ref"),
        {"channel": "Source Code (payment type)"},
        jurisdiction="NZ",
    ),
    Layout(
        "Westpac New Zealand",
        "Amount,Other Party,Description,Particulars",
        ("Other Party", "Particulars", "Analysis Code", "Reference"),
        {"channel": "Description"},
        jurisdiction="NZ",
    ),
    Layout(
        "Westpac New Zealand, credit card", "Amount,Other Party,Credit Plan Name", ("Other Party",), jurisdiction="NZ"
    ),
    Layout(
        "Westpac Australia", "Narrative,Debit Amount,Credit Amount", ("Narrative",), money_out=None, jurisdiction="AU"
    ),
    Layout(
        "NAB",
        "Amount,Transaction Type,Transaction Details",
        ("Transaction Details", "Merchant Name"),
        {"channel": "Transaction Type"},
        jurisdiction="AU",
    ),
    Layout("ING", "Date,Description,Credit,Debit,Balance", ("Description",), money_out=None),
]
_DATE_THEN_AMOUNT = {"posted_at": "1", "amount": "2"}
COMMBANK = Layout("CommBank or ANZ Australia", "", ("3",), _DATE_THEN_AMOUNT, jurisdiction="AU")
OLDER_NAB = Layout("NAB, older", "", ("6",), _DATE_THEN_AMOUNT | {"channel": "5"}, jurisdiction="AU")
BASIC_KIWIBANK = Layout("Kiwibank, basic", "", ("2",), {"posted_at": "1", "amount": "4"}, jurisdiction="NZ")
"""These three have no header, so their columns go by number."""

USUAL_HEADINGS = {
    "description": ("Narrative", "Transaction Details", "Transaction Description", "Details", "Payee", "Merchant"),
    "posted_at": ("Transaction Date", "Date"),
    "amount": ("Transaction Amount", "Amount NZD", "Amount AUD", "Amount ($)"),
    "direction": ("DR/CR", "CR/DR", "Debit/Credit", "Credit/Debit", "D/C"),
    "debit": ("Debit Amount", "Debits", "Withdrawal", "Withdrawals", "Money Out", "Paid Out", "DR"),
    "credit": ("Credit Amount", "Credits", "Deposit", "Deposits", "Money In", "Paid In", "CR"),
}
"""In any file, a field that has no column of its own name is read from the first of these that the file has."""
