from tests.categorisation.asking import answers, categorised

IN, OUT = "credit", "debit"
WAGES, CARD = ("wages", "INCOME/WAGES", None), ("card_repayment", "TRANSFERS/CARD_REPAYMENT", None)
TRANSFER, FEE = ("transfer", "TRANSFERS/TRANSFER", None), ("fee", "FINANCE/FEES", None)


def check(brp, header, cases):
    found = answers(brp, header, list(cases))
    assert {row: got for row, got in zip(cases, found, strict=True) if got != cases[row]} == {}


def bought(category, merchant=None):
    return "purchase", category, merchant


def test_money_in_is_income_a_transfer_or_a_refund_and_never_a_purchase(brp):
    cases = {
        ("SPARK NZ SALARY", IN, 3000): WAGES,
        ("COLES SUPERMARKETS PAY", IN, 1800): WAGES,
        ("Direct Credit 123456 BUNNINGS PAYROLL", IN, 900): WAGES,
        ("D/C FROM NEW WORLD Wages", IN, 640): WAGES,
        ("TELSTRA DIVIDEND", IN, 120): ("dividend", "INCOME/DIVIDENDS", None),
        ("WOOLWORTHS DIV 001234", IN, 80): ("dividend", "INCOME/DIVIDENDS", None),
        ("Direct Credit CTRLINK PENSION", IN, 900): ("benefit", "INCOME/BENEFITS", None),
        ("W&I Benefit", IN, 400): ("benefit", "INCOME/BENEFITS", None),
        ("TRANSFER FROM AUS GOV FAMILIES 123A456", IN, 260): ("benefit", "INCOME/BENEFITS", None),
        ("Direct Credit Ird Paid Parental", IN, 712): ("benefit", "INCOME/BENEFITS", None),
        ("PAY FOR 12/11/2026 ACME MINING", IN, 4100): WAGES,
        ("POS DEP BRISCOES PORIRUA-14:00", IN, 59): ("refund", "HOME/FURNITURE", "Briscoes"),
        ("CREDIT INTEREST", IN, 3): ("interest", "INCOME/INTEREST", None),
        ("Interest", IN, 3): ("interest", "INCOME/INTEREST", None),
        ("ATO ATO0012345", IN, 700): ("tax", "INCOME/TAX_REFUND", None),
        ("DC T NGATA RENT", IN, 500): ("rent", "INCOME/RENT", None),
        ("CASH DEPOSIT", IN, 100): ("cash", "CASH/DEPOSIT", None),
        ("Fast Transfer From SARAH COLES dinner", IN, 40): TRANSFER,
        ("PAYMENT RECEIVED THANK YOU", IN, 500): CARD,
        ("Return IKEA TEMPE", IN, 49): ("refund", "HOME/FURNITURE", "IKEA"),
        ("KMART 1234", IN, 20): ("refund", "SHOPPING/DEPARTMENT_STORE", "Kmart"),
        ("REFUND QANTAS", IN, 1400): ("refund", "TRAVEL/FLIGHTS", "Qantas"),
        ("COLES SUPERMARKETS", IN, 1800): ("receipt", None, None),
        ("Direct Credit WOOLWORTHS GROUP LTD", IN, 300): ("receipt", None, None),
    }
    check(brp, "description,direction,amount", cases)


def test_money_out_that_is_no_purchase_is_told_by_its_wording(brp):
    cases = {
        "COLES MASTERCARD BPAY": CARD,
        "QANTAS MONEY BPAY": CARD,
        "BPAY WOOLWORTHS CREDIT CARD": CARD,
        "DD AMERICAN EXPRESS": CARD,
        "AP GEM VISA": CARD,
        "TRANSFER 123456 TO 4564XXXXXXXX1234": CARD,
        "OSKO PAYMENT Tom Lee interest free loan": TRANSFER,
        "PAY Kathmandu Trip Fund": TRANSFER,
        "AP MUM": TRANSFER,
        "LOAN REPAYMENT LN REPAY 123456789": ("loan_repayment", "TRANSFERS/LOAN_REPAYMENT", None),
        "AFTERPAY SYDNEY": ("loan_repayment", "TRANSFERS/LOAN_REPAYMENT", None),
        "AP J SMITH RENT": ("rent", "HOME/RENT", None),
        "ATM WITHDRAWAL COLES RICHMOND": ("cash", "CASH/WITHDRAWAL", None),
        "ATM OPERATOR FEE": FEE,
        "Monthly Account Fee": FEE,
        "International Transaction Fee NETFLIX.COM": FEE,
        "INTEREST CHARGED": ("interest", "FINANCE/INTEREST", None),
        "IRD GST": ("tax", "GOVERNMENT/TAX_AND_FEES", "Inland Revenue"),
        "RWT": ("tax", "GOVERNMENT/TAX_AND_FEES", None),
        "Transfer to xx1234 CommBank app": TRANSFER,
        "TRANSFER TO TRAVEL SAVINGS": TRANSFER,
    }
    check(brp, "description,direction", {(text, OUT): expected for text, expected in cases.items()})


def test_a_move_between_a_customer_s_own_accounts_is_a_transfer_whatever_its_reference(brp):
    cases = {
        ("MB TRANSFER", "TO 12-3011-0456789-50 rent money", OUT): TRANSFER,
        ("MB TRANSFER", "EX 12-3011-0456789-50 wages", IN): TRANSFER,
        ("Transfer from xx8812 CommBank app rent", "", IN): TRANSFER,
        ("TRANSFER TO SAVINGS", "rent", OUT): TRANSFER,
        ("TFR FROM ONLINE SAVER", "wages", IN): TRANSFER,
        ("TRANSFER TO SAVINGS", "for IRD", OUT): TRANSFER,
        ("Fast Transfer From TOM WU thanks for the interest", "", IN): TRANSFER,
        ("Transfer To J SMITH", "rent", OUT): ("rent", "HOME/RENT", None),
        ("TRANSFER FROM ACME PTY LTD", "wages", IN): WAGES,
    }
    check(brp, "description,memo,direction", cases)


def test_a_sushi_bar_is_no_pub_and_a_stadium_is_not_its_sponsor(brp):
    cases = {
        ("SAKURA SUSHI BAR",): bought("EATING_OUT/FAST_FOOD"),
        ("ESPRESSO BAR 21",): bought("EATING_OUT/CAFE"),
        ("SALAD BAR",): bought("EATING_OUT"),
        ("NAIL BAR",): bought("PERSONAL_CARE/BEAUTY"),
        ("LANEWAY COCKTAIL BAR",): bought("EATING_OUT/BAR"),
        ("TELSTRA ALBERT PARK",): bought("UTILITIES/PHONE_AND_INTERNET", "Telstra"),
    }
    check(brp, "description", cases)
    venues = [("OPTUS STADIUM BURSWOOD",), ("AAMI PARK MELBOURNE",), ("SPARK ARENA",), ("ONE NZ STADIUM",)]
    assert {merchant for _, _, merchant in answers(brp, "description", venues)} == {None}


def test_those_words_in_a_shop_s_name_or_on_money_out_change_nothing(brp):
    texts = [
        *("BUDGET RENT A CAR", "CASH CONVERTERS", "PINTEREST ADS", "ST MARYS SCHOOL FEES", "NANNY WAGES"),
        *("DEBIT MASTERCARD PURCHASE KMART", "AFTERPAY *KMART", "APPLE PAY KMART", "EFTPOS THE DIVIDEND BAR"),
        *(
            "Osko Payment to JOES PLUMBING",
            "PAYLESS SHOES",
            "DEBIT CARD PURCHASE ATM AUTO REPAIRS PENRITH AUS",
            "RETURN TO EDEN CAFE",
            "DC SHOES",
            "EFTPOS THE TAX OFFICE BAR",
        ),
    ]
    assert {kind for kind, _, _ in answers(brp, "description,direction", [(text, OUT) for text in texts])} == {
        "purchase"
    }


def test_a_bank_s_prefix_or_an_address_does_not_hide_a_chain(brp):
    energy, phone, groceries = "UTILITIES/ENERGY_AND_WATER", "UTILITIES/PHONE_AND_INTERNET", "GROCERIES/SUPERMARKET"
    cases = {
        "D/D MERCURY NZ": bought(energy, "Mercury Energy"),
        "Direct Debit 001234 ORIGIN ENERGY": bought(energy, "Origin Energy"),
        "PAYMENT BY AUTHORITY TO AGL SALES": bought(energy, "AGL"),
        "AP SPARK NZ": bought(phone, "Spark"),
        "BP SPARK NZ": bought(phone, "Spark"),
        "BPAY TELSTRA": bought(phone, "Telstra"),
        "Direct Debit - Receipt 123467 Telstra 12345": bought(phone, "Telstra"),
        "BPAY Bill Payment - Receipt 123468 To Origin Energy": bought(energy, "Origin Energy"),
        "Cash Out WOOLWORTHS 1234 Purchase $20.00 Cash Out $50.00": bought(groceries, "Woolworths"),
        "SCHOOL RD SUPERETTE": bought(groceries),
        "Bill Payment 2degrees": bought(phone, "2degrees"),
        "PayTo Amazon AU": bought("SHOPPING/GENERAL", "Amazon"),
        "AMZNPRIMEAU": bought("ENTERTAINMENT/MEDIA", "Amazon Prime"),
        "NETFLIXCOMAU": bought("ENTERTAINMENT/MEDIA", "Netflix"),
        "WOOLWORTHS 1234 CHURCH ST": bought(groceries, "Woolworths"),
        "NEW WORLD FERRY ROAD": bought(groceries, "New World"),
        "COLES 0584 SCHOOL RD": bought(groceries, "Coles"),
        "COLES ST KILDA": bought(groceries, "Coles"),
        "PETONE PAK N SAVE": bought(groceries, "PAK'nSAVE"),
        "SUBWAY AUCKLAND HOSPITAL": bought("EATING_OUT/FAST_FOOD", "Subway"),
        "MCDONALDS GEORGE ST": bought("EATING_OUT/FAST_FOOD", "McDonald's"),
        "Z QUAY ST": bought("TRANSPORT/FUEL", "Z Energy"),
        "EFTPOS Z TE RAPA": bought("TRANSPORT/FUEL", "Z Energy"),
        "KOWHAI DENTAL CHURCH ST": bought("HEALTH/MEDICAL"),
    }
    check(brp, "description", {(text,): expected for text, expected in cases.items()})


def test_a_person_is_no_chain(brp):
    paid = [
        *("PAY Z AHMED", "TRANSFER TO Z J TAYLOR", "AP COLES J", "Osko Payment to DAVID JONES", "PayID MYER"),
        *("Bill Payment MCDONALD A B", "AP J BARBER", "TRANSFER TO B P JONES", "AP Wendy S"),
    ]
    assert set(answers(brp, "description", [(text,) for text in paid])) == {TRANSFER}
    bare = ["Z SMITH", "Z Wang", "COLES J R", "MYER SARAH", "MR DAVID JONES", "H M PATEL", "MCDONALD", "SPARK J"]
    bare += ["BP SINGH", "AA NGUYEN"]
    assert {found[1:] for found in answers(brp, "description", [(text,) for text in bare])} == {(None, None)}
    assert answers(brp, "description,channel", [("Z NELSON", "Osko"), ("Z NELSON", "EFTPOS")]) == [
        TRANSFER,
        bought("TRANSPORT/FUEL", "Z Energy"),
    ]


def test_an_mcc_that_contradicts_a_name_is_evidence_against_the_name(brp):
    cases = {
        ("SERVICENOW AUSTRALIA", 7372): bought("BUSINESS/SOFTWARE"),
        ("NET WORLD SPORTS", 5941): bought("SHOPPING/SPORT_AND_HOBBIES"),
        ("Z CURRY", 5812): bought("EATING_OUT/RESTAURANT"),
        ("TARGET RANGE", 7999): bought("ENTERTAINMENT/EVENTS"),
        ("NEW WORLD PALACE", 5812): bought("EATING_OUT/RESTAURANT"),
        ("COSTCO GAS", 5541): bought("TRANSPORT/FUEL", "Costco Fuel"),
        ("UBER *EATS PENDING", 4121): bought("EATING_OUT/FAST_FOOD", "Uber Eats"),
        ("7-ELEVEN 2145", 5541): bought("TRANSPORT/FUEL", "7-Eleven"),
        ("COUNTDOWN MT EDEN", 5999): bought("GROCERIES/SUPERMARKET", "Countdown"),
        ("BANK OF SOMEWHERE", 6011): ("cash", "CASH/WITHDRAWAL", None),
    }
    check(brp, "description,mcc", cases)


def test_a_category_that_the_bank_s_directory_states_outranks_the_mcc(brp):
    brp.set(merchant_directory=brp.file("chain,category_l1,category_l2\nKai Cart,EATING_OUT,FAST_FOOD\n"))
    check(brp, "description,mcc", {("KAI CART 12", 5499): bought("EATING_OUT/FAST_FOOD", "Kai Cart")})


def test_doubtful_signals_that_agree_add_up(brp):
    rows = categorised(brp, "description,mcc\nSPOTLIGHT WAIRAU,\nXQZ,5999\nSPOTLIGHT WAIRAU,5999\n")
    found = [(row["categorisation_confidence"], row["routing"]) for row in rows]
    assert (found[:2], found[2][1], float(found[2][0]) >= 1 - 0.2 * 0.4) == (
        [("0.8000", "ASK"), ("0.6000", "ASK")],
        "AUTO",
        True,
    )
