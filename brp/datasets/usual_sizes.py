"""Says roughly how large each exchange rate is, so that an inverted or misplaced one can be told by its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from brp.datasets.dataset import figure

_FX = {
    "NZD/USD": "0.35 0.95",
    "AUD/USD": "0.45 1.15",
    "EUR/USD": "0.8 1.7",
    "GBP/USD": "0.95 2.2",
    "USD/CAD": "0.9 1.8",
    "USD/CHF": "0.55 1.85",
    "USD/CNH": "5 10",
    "USD/CNY": "5 10",
    "USD/DKK": "4 10",
    "USD/HKD": "6 10",
    "USD/JPY": "70 250",
    "USD/NOK": "4.5 16",
    "USD/SEK": "5 16",
    "USD/SGD": "1 2",
    "USD/ZAR": "5 40",
    # Through the US dollar these would be too wide to show an inversion.
    "NZD/AUD": "0.65 1.05",
    "NZD/CAD": "0.55 1.05",
    "NZD/SGD": "0.5 1.3",
}

_ROUGHLY_FOR_A_DOLLAR = """
AED 3.7  AFN 68  ALL 85  AMD 380  ANG 1.8  AOA 920  ARS 1400  AUD 1.5  AWG 1.8  AZN 1.7  BAM 1.7  BBD 2  BDT 120
BGN 1.7  BHD 0.38  BIF 3000  BMD 1  BND 1.3  BOB 6.9  BRL 5.5  BSD 1  BTN 88  BWP 14  BYN 3.1  BZD 2  CAD 1.4  CDF 2600
CHF 0.82  CLP 950  CNH 7.1  CNY 7.1  COP 4000  CRC 500  CUP 24  CVE 96  CZK 21  DJF 180  DKK 6.5  DOP 62  DZD 130
EGP 49  ERN 15  ETB 150  EUR 0.87  FJD 2.3  FKP 0.75  GBP 0.75  GEL 2.7  GHS 12  GIP 0.75  GMD 73  GNF 8700  GTQ 7.7
GYD 210  HKD 7.8  HNL 26  HTG 130  HUF 340  IDR 17000  ILS 3.4  INR 88  IQD 1300  IRR 42000  ISK 130  JMD 160  JOD 0.71
JPY 150  KES 130  KGS 87  KHR 4000  KMF 430  KPW 900  KRW 1400  KWD 0.31  KYD 0.83  KZT 520  LAK 22000  LBP 90000
LKR 300  LRD 190  LSL 18  LYD 5.4  MAD 9.2  MDL 17  MGA 4500  MKD 54  MMK 2100  MNT 3600  MOP 8  MRU 40  MUR 46  MVR 15
MWK 1700  MXN 19  MYR 4.2  MZN 64  NAD 18  NGN 1500  NIO 37  NOK 10  NPR 140  NZD 1.7  OMR 0.38  PAB 1  PEN 3.5  PGK 4.2
PHP 58  PKR 280  PLN 3.7  PYG 7300  QAR 3.6  RON 4.4  RSD 100  RUB 82  RWF 1400  SAR 3.8  SBD 8.3  SCR 14  SDG 600
SEK 9.6  SGD 1.3  SHP 0.75  SLE 23  SOS 570  SRD 38  SSP 4600  STN 21  SVC 8.8  SZL 18  THB 33  TJS 9.5  TMT 3.5
TND 2.9  TOP 2.4  TRY 41  TTD 6.8  TWD 31  TZS 2500  UAH 42  UGX 3600  USD 1  UYU 40  UZS 12000  VES 200  VND 26000
VUV 120  WST 2.8  XAF 570  XAG 0.025  XAU 0.00028  XCD 2.7  XCG 1.8  XDR 0.74  XOF 570  XPD 0.0009  XPF 100  XPT 0.0007
YER 240  ZAR 18  ZMW 24  ZWG 27
"""
_WORDS = _ROUGHLY_FOR_A_DOLLAR.split()
UNITS_FOR_A_DOLLAR = dict(zip(_WORDS[::2], map(Decimal, _WORDS[1::2]), strict=True))
"""This gives each currency's units for one US dollar, about 2025. Only the order of magnitude matters."""
STEADY = frozenset({"AUD", "CAD", "CHF", "DKK", "EUR", "GBP", "HKD", "JPY", "NOK", "NZD", "SEK", "SGD", "USD"})
"""These currencies are widely traded, and have kept their order of size since the 1970s."""
FALLING = frozenset("ARS CUP EGP ETB GHS IRR KPW LBP MMK MWK NGN SDG SSP SYP TRY VES YER ZWG".split())  # noqa: SIM905
"""These currencies have high inflation or two exchange rates, so they may be worth any amount less than usual."""


@dataclass(frozen=True)
class Range:
    low: Decimal
    high: Decimal

    def __contains__(self, value: Decimal) -> bool:
        return self.low <= value <= self.high

    def __str__(self) -> str:
        return f"{roughly(self.low, 3)} to {roughly(self.high, 3)}"

    def inverted(self) -> "Range":
        return Range(1 / self.high, 1 / self.low) if self.low > 0 else Range(1 / self.high, Decimal(10**10))

    def times(self, other: "Range") -> "Range":
        return Range(self.low * other.low, self.high * other.high)


def usual_range(pair: Sequence[str]) -> Range | None:
    """Find the range in which a pair usually lies: as it is listed, or else through the US dollar."""
    if listed := _listed_range(*pair):
        return listed
    first, second = _listed_range(pair[0], "USD"), _listed_range("USD", pair[1])
    return first.times(second) if first and second else None


def range_in_history(pair: Sequence[str]) -> Range | None:
    """Give a range that is wide enough for the 1970s. Only a pair of steady currencies has one."""
    usual = usual_range(pair) if set(pair) <= STEADY else None
    return usual and usual.times(Range(1 / Decimal(3), Decimal(3)))


def _listed_range(base: str, quote: str) -> Range | None:
    if text := _FX.get(f"{base}/{quote}"):
        return Range(*map(Decimal, text.split()))
    return Range(*map(Decimal, text.split())).inverted() if (text := _FX.get(f"{quote}/{base}")) else None


def usual_size(pair: Sequence[str]) -> Decimal | None:
    """Give a pair's rough size, if both of its currencies are known."""
    base, quote = (UNITS_FOR_A_DOLLAR.get(each) for each in pair)
    return quote / base if base and quote else None


def roughly(value: Decimal, digits: int = 2) -> str:
    return figure(Decimal(f"{value:.{digits}g}"))
