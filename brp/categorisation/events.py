"""The event that announces a categorised transaction."""

from hashlib import sha256
from uuid import UUID

from brp.domain.rows import Row, as_text

SOURCE, DETAIL_TYPE = "bank.risk-platform", "transactions_categorised"
PAYLOAD = (
    *("posting_id", "customer_id", "jurisdiction", "merchant_name", "logo_url", "merchant_location_map_url", "mcc"),
    *("category_l1", "category_l2", "categorisation_confidence", "model_version"),
)


def event(row: Row) -> Row:
    """Build a result's event. Every field comes from the stored row, so a resend is the identical event."""
    key = sha256(f"{row['posting_id']}|{row['model_version']}".encode()).hexdigest()
    envelope = {
        "event_id": str(UUID(key[:32], version=4)),
        "event_time": as_text(row["categorised_at"]),
        "schema_version": "1.0",
    }
    envelope |= {"trace_id": str(UUID(row["trace_id"])), "idempotency_key": key}
    return envelope | {name: None if row[name] is None else as_text(row[name]) for name in PAYLOAD}
