"""The names and tenors of interest rates. Settings check against them, so this imports nothing that is slow."""

CURVE_TENORS = ("3M", "6M", "9M", "18M", *(f"{years}Y" for years in range(1, 11)))
BILL_TENORS = ("1M", "2M", "3M", "4M", "5M", "6M")
POLICY_RATES = ("RBNZ_OCR", "RBA_OCR")
BENCHMARKS = (*POLICY_RATES, "BKBM", "BBSW", "NZ_BANK_BILL", "AU_BANK_BILL")
