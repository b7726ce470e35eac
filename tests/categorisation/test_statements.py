"""Each export here is made up, in its bank's layout. All hold a shop of 84.20, wages of 1,800 and rent of 500."""

import pytest

from tests.categorisation.asking import answer, categorised

EXPORTS = {
    "ANZ New Zealand": """Type,Details,Particulars,Code,Reference,Amount,Date,ForeignCurrencyAmount,ConversionCharge
Visa Purchase,4835-****-****-1234 Df,,Woolworths N,,-84.20,02/11/2026,,
Direct Credit,Spark NZ Ltd,Salary,,,1800.00,03/11/2026,,
Automatic Payment,T Ngata,Rent,,12 Rata St,-500.00,04/11/2026,,
""",
    "ASB": """Created date / time : 5 November 2026 / 07:00:00
Bank 99; Branch 9999; Account 0000001-00 (Streamline)
From date 20261101
To date 20261105
Avail Bal : 1215.80 as of 20261104
Ledger Balance : 1215.80 as of 20261105
Date,Unique Id,Tran Type,Cheque Number,Payee,Memo,Amount

2026/11/02,2026110201,DEBIT,,"DEBIT","CARD 1234 WOOLWORTHS NZ PETONE",-84.20
2026/11/03,2026110301,D/C,,"D/C FROM SPARK NZ","Salary",1800.00
2026/11/04,2026110401,A/P,,"T NGATA","A/P Rent",-500.00
""",
    "BNZ": """Date,Amount,Payee,Particulars,Code,Reference,Tran Type,This Party Account,Other Party Account,Serial
02/11/26,-84.20,WOOLWORTHS PETONE,1234,WELLINGTON,0499061501,POS,99-9999-0000001-00,---,
03/11/26,1800.00,SPARK NZ,WAGES,,,DC,99-9999-0000001-00,99-9999-0000002-00,
04/11/26,-500.00,T Ngata,,,rent,AP,99-9999-0000001-00,99-9999-0000003-00,
""",
    "Kiwibank": """Account number,Effective Date,Transaction Date,Description,Transaction Code,Particulars,Code,\
Reference,Other Party Name,Other Party Account Number,Amount,Balance
99-9999-0000001-00,2026-11-02,2026-11-02,WOOLWORTHS PETONE,EFTPOS PURCHASE,,,,,,-84.20,915.80
99-9999-0000001-00,2026-11-03,2026-11-03,SPARK NZ,DIRECT CREDIT,SALARY,,,SPARK NZ,,1800.00,2715.80
99-9999-0000001-00,2026-11-04,2026-11-04,PAY T Ngata,DIRECT DEBIT,Rent,,,T Ngata,,-500.00,2215.80
""",
    "Kiwibank, older": """Account number,Date,Memo/Description,Source Code (payment type),TP ref,TP part,TP code,\
OP name,Amount (credit),Amount (debit),Amount,Balance
99-9999-0000001-00,02-11-2026,POS W/D WOOLWORTHS PETONE-14:32 ;,,,,,,,84.20,-84.20,915.80
99-9999-0000001-00,03-11-2026,SPARK NZ ;,DC,,SALARY,,SPARK NZ,1800.00,,1800.00,2715.80
99-9999-0000001-00,04-11-2026,AP#12345678 TO T NGATA ;,AP,,RENT,,T NGATA,,500.00,-500.00,2215.80
""",
    "Kiwibank, basic": """99-9999-0000001-00,,,,
02 Nov 2026,POS W/D WOOLWORTHS PETONE-14:32 ;,,-84.20,915.80
03 Nov 2026,SALARY SPARK NZ ;,,1800.00,2715.80
04 Nov 2026,PAY T NGATA ;Rent,,-500.00,2215.80
""",
    "Westpac New Zealand": """Date,Amount,Other Party,Description,Reference,Particulars,Analysis Code
02/11/2026,-84.20,"Woolworths Petone","EFTPOS TRANSACTION","02-14:32-514","400000******","1234 00514"
03/11/2026,1800.00,"Spark NZ","Salary",,,
04/11/2026,-500.00,"T Ngata","AUTOMATIC PAYMENT",,"Rent",
""",
    "Westpac Australia": """Bank Account,Date,Narrative,Debit Amount,Credit Amount,Balance,Categories,Serial
999999000001,02/11/2026,"DEBIT CARD PURCHASE WOOLWORTHS 1248 BONDI AUS Card No. ~001234",84.20,,915.80,PAYMENT,
999999000001,03/11/2026,"DEPOSIT-SALARY TELSTRA",,1800.00,2715.80,DEP,
999999000001,04/11/2026,"WITHDRAWAL MOBILE 1234567 PYMT T Ngata rent",500.00,,2215.80,PAYMENT,
""",
    "CommBank or ANZ Australia": """02/11/2026,"-84.20","WOOLWORTHS 1248 BONDI NSW AUS Card xx1234","+915.80"
03/11/2026,"+1800.00","Salary TELSTRA 001234","+2715.80"
04/11/2026,"-500.00","Transfer To T Ngata CommBank App Rent","+2215.80"
""",
    "NAB": """Date,Amount,Account Number,,Transaction Type,Transaction Details,Balance,Category,Merchant Name
02 Nov 26,-84.20,999000001, ,EFTPOS DEBIT,POS 02/11 WOOLWORTHS 1248 BONDI,915.80,Groceries,Woolworths (Bondi)
03 Nov 26,1800.00,999000001, ,INTER-BANK CREDIT,PAY FOR 3/11 TELSTRA PAYROLL,2715.80,Income,
04 Nov 26,-500.00,999000001, ,TRANSFER DEBIT,ONLINE A1234567890 Rent NGATA T,2215.80,Transfers out,
""",
    "NAB, older": """02 Nov 26,-84.20,,,EFTPOS DEBIT,WOOLWORTHS 1248 BONDI,915.80
03 Nov 26,1800.00,,,INTER-BANK CREDIT,TELSTRA PAYROLL,2715.80
04 Nov 26,-500.00,,,TRANSFER DEBIT,Rent NGATA T,2215.80
""",
    "ING": """Date,Description,Credit,Debit,Balance
02/11/2026,"WOOLWORTHS 1248 - Visa Purchase - Receipt 123456In BONDI Date 01 Nov 2026 Card 4622xxxx1234",,-84.20,915.80
03/11/2026,"Salary Deposit - Receipt 123457 Telstra",1800.00,,2715.80
04/11/2026,"Rent - Osko Payment to T Ngata - Receipt 123458",,-500.00,2215.80
""",
}
CARDS = {
    "ANZ New Zealand, credit card": """Card,Type,Amount,Details,TransactionDate,ProcessedDate
4835-****-****-1234,D,84.20,Woolworths Petone Nz,02/11/2026,03/11/2026
4835-****-****-1234,C,500.00,Payment Received - Thank You,04/11/2026,04/11/2026
""",
    "ASB, credit card": """Card Number XXXX-XXXX-XXXX-1234 (Visa Light)
Date Processed,Date of Transaction,Unique Id,Tran Type,Reference,Description,Amount

2026/11/03,2026/11/02,2026110301,DEBIT,1234,"WOOLWORTHS NZ PETONE",84.20
2026/11/04,2026/11/04,2026110401,CREDIT,1234,"PAYMENT RECEIVED THANK YOU",-500.00
""",
    "Westpac New Zealand, credit card": """Process Date,Amount,Other Party,Credit Plan Name,Transaction Date,City
03/11/2026,-84.20,Woolworths Petone,Purchases,02/11/2026,Wellington
04/11/2026,500.00,Payment - Thank You,,04/11/2026,
""",
}
SHOP = ("purchase", "GROCERIES/SUPERMARKET", "Woolworths", "84.20", "2026-11-01T11")
WAGES = ("wages", "INCOME/WAGES", None, "-1800.00", "2026-11-02T11")
RENT = ("rent", "HOME/RENT", None, "500.00", "2026-11-03T11")


def read(brp, content, *options):
    rows = categorised(brp, content, *options)
    return [(*answer(row), row["amount"], (row["posted_at"] or "")[:13]) for row in rows]


@pytest.mark.parametrize("bank", EXPORTS)
def test_an_account_s_export_is_read_as_saved(brp, bank):
    assert read(brp, EXPORTS[bank].replace("\n", "\r\n")) == [SHOP, WAGES, RENT]
    assert brp("categorise", brp.file(EXPORTS[bank])).err == f"Read as an export from {bank}.\n"


@pytest.mark.parametrize("bank", CARDS)
def test_a_credit_card_s_export_is_read_as_saved(brp, bank):
    repaid = ("card_repayment", "TRANSFERS/CARD_REPAYMENT", None, "-500.00", "2026-11-03T11")
    assert read(brp, CARDS[bank]) == [SHOP, repaid]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("description,amount,direction\nWOOLWORTHS,84.20,Debit\nSPARK NZ PAY,1800,CREDIT\n", ""),
        ("description,amount,direction\nWOOLWORTHS,-84.20,D\nSPARK NZ PAY,1800,C\n", ""),
        ("Details,Amount,DR/CR\nWOOLWORTHS,84.20,DR\nSPARK NZ PAY,1800,CR\n", ""),
        ('description,amount\nWOOLWORTHS,$84.20 DR\nSPARK NZ PAY,"1,800.00CR"\n', ""),
        ("Narrative;Withdrawals;Deposits\nWOOLWORTHS;84,20;0,00\nSPARK NZ PAY;0,00;1800,00\n", ""),
        ("description,amount\nWOOLWORTHS,84.20\nSPARK NZ PAY,-1800\n", ""),
        ("description,amount\nWOOLWORTHS,-84.20\nSPARK NZ PAY,1800\n", "--money-out negative"),
        (
            "Story,Went,Came\nWOOLWORTHS,84.20,\nSPARK NZ PAY,,1800\n",
            "--column description=story --column debit=Went --column credit=Came",
        ),
        ("WOOLWORTHS,-84.20\nSPARK NZ PAY,1800\n", "--column description=1 --column amount=2 --money-out negative"),
    ],
)
def test_each_way_of_stating_a_direction_gives_the_same_rows(brp, content, options):
    assert [row[:4] for row in read(brp, content, *options.split())] == [SHOP[:4], WAGES[:4]]


def test_signs_that_could_mean_either_are_refused_until_the_convention_is_stated(brp):
    content = "Date,Description,Amount\n2026-11-02,WOOLWORTHS,-84.20\n"
    assert "--money-out negative" in brp("categorise", brp.file(content)).failed("FILE_AMBIGUOUS").err
    assert read(brp, content, "--money-out", "negative") == [SHOP]
    assert read(brp, "description,amount\nWOOLWORTHS,-84.20\n")[0][:4] == ("refund", *SHOP[1:3], "-84.20")


def test_a_bad_row_says_why_and_the_others_are_read(brp):
    rows = categorised(brp, "description,debit,credit,direction\nKFC,1,2,\nKFC,1,,sideways\nKFC,x,,\nKFC,1,,\n")
    assert [row["error"] for row in rows] == [
        "the row has both a debit and a credit",
        "direction is not debit or credit",
        "amount is not a number",
        None,
    ]


def test_a_balance_or_a_total_is_no_purchase(brp):
    lines = ["2026-11-01,Opening Balance,90", "2026-11-02,TOTAL,30", ",TOTAL TOOLS,5", ",Total:,35", ",Balance C/F,55"]
    rows = categorised(brp, "\n".join(["date,description,amount", *lines, ""]))
    reason = "the row is a balance or a total, not a transaction"
    assert [row["error"] for row in rows] == [reason, None, None, reason, reason]


def test_a_file_that_cannot_be_read_says_how_to_name_its_columns(brp):
    unknown = brp.file("When,How much,Story\n02/11/2026,84.20,WOOLWORTHS\n")
    assert "--column description=" in brp("categorise", unknown).failed("FILE_UNRECOGNISED").err
    brp("categorise", unknown, "--column", "description=Story", "--column", "amount=Much").failed("USAGE", 2)
    brp("categorise", unknown, "--column", "descripton=Story").failed("USAGE", 2)
    assert "Rejected line" in brp("categorise", brp.file(EXPORTS["NAB, older"][:-20])).succeeded().err


def test_a_faulty_first_row_is_not_taken_for_a_title_and_a_reversed_debit_is_money_in(brp):
    rows = categorised(brp, '01/11/2026,"-5.00",\n02/11/2026,"-84.20",WOOLWORTHS\n')
    assert [row["error"] for row in rows] == ["description is empty", None]
    rows = categorised(brp, "description,debit,credit\nKMART,5,\nKMART,6,\nKMART,-5,\n")
    assert [(row["kind"], row["amount"]) for row in rows] == [
        ("purchase", "5.00"),
        ("purchase", "6.00"),
        ("refund", "-5.00"),
    ]
