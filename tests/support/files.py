"""Small files in the publishers' layouts."""

from datetime import UTC, date, datetime
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import xlsxwriter

from domain.datasets.dataset import Context
from domain.fx.currencies import real_currencies
from domain.sources.source import Document, read_document

NOW = datetime(2026, 11, 23, 18, tzinfo=UTC)


def read(source, content, now=NOW):
    data = content if isinstance(content, bytes) else content.encode()
    return read_document(Document(source, "a test", data), Context(now, real_currencies())).batches


def rates(batch):
    rows = batch.rows.select("base_currency", "quote_currency", "rate_date", "mid_rate").rows()
    return {f"{base}/{quote} {day}": f"{mid.normalize():f}" for base, quote, day, mid in rows}


def ecb_csv(*days):
    """Each day is its date and its rates for USD, NZD and AUD."""
    return "".join(f"{line},\n" for line in ["Date,USD,NZD,AUD", *days])


MONDAY = ecb_csv("2026-11-23,1.0939,2.0079,1.6532")
FRIDAY = ecb_csv("2026-11-20,1.099,1.9968,1.6487")


def ecb_xml(days):
    def entries(quotes):
        return "".join(f"<Cube currency='{code}' rate='{rate}'/>" for code, rate in quotes.items())

    cubes = "".join(f"<Cube time='{day}'>{entries(quotes)}</Cube>" for day, quotes in days.items())
    return (
        '<?xml version="1.0" encoding="UTF-8"?><gesmes:Envelope xmlns:gesmes="http://www.gesmes.org/xml/2002-08-01" '
        f'xmlns="http://www.ecb.int/vocabulary/2002-08-01/eurofxref"><Cube>{cubes}</Cube></gesmes:Envelope>'
    )


def rba_fx(day="20-Nov-2026", published="20-Nov-2026", nzd=1.0719, label="Publication date"):
    return [
        ["F11.1 EXCHANGE RATES"],
        ["Title", "A$1=USD", "Trade-weighted Index", "A$1=NZD", "A$1=SDR", "A$1=VND"],
        ["Frequency", *["Daily"] * 5],
        ["Units", "USD", "Index", "NZD", "SDR", "VND"],
        [],
        [label, *[published] * 5],
        ["Series ID", "FXRUSD", "FXRTWI", "FXRNZD", "FXRSDR", "FXRVD"],
        [day, 0.6612, 61.2, nzd, 0.4901, 19036],
    ]


def rbnz_b2(ids, *rows):
    return workbook(Data=[["Unit", *("bps" if "DS61" in id_ else "%pa" for id_ in ids)], ["Series Id", *ids], *rows])


def as_csv(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\r\n" for row in rows)


def workbook(**sheets):
    """A cell is a value, or a value and its number format."""
    file = BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for y, row in enumerate(rows):
                for x, cell in enumerate(row):
                    value, style = (
                        cell if isinstance(cell, tuple) else (cell, "d/m/yy" if isinstance(cell, date) else "")
                    )
                    sheet.write(y, x, value, book.add_format({"num_format": style}) if style else None)
    return file.getvalue()


def zipped(**members):
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()
