"""A stand-in for NZFMA, giving the reply that the project assumes."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

TENORS = ["1M", "2M", "3M", "4M", "5M", "6M"]


def fixing(day, rate="0.84333", at="10:46", tenors=TENORS):
    rates = [{"tenor": tenor, "rate": rate} for tenor in tenors]
    return json.dumps({"rate_date": day, "published_at": f"{day}T{at}:00+13:00", "rates": rates})


class Nzfma(dict):
    """Answers by date; 503 for any other."""

    def __init__(self, brp, web):
        self.brp, self.asked = brp, []
        web.answers = [self._answer]
        brp.set(nzfma_url=f"{web.url}/bkbm?key=hunter2")

    def _answer(self, request):
        (day,) = parse_qs(urlsplit(request.path).query)["date"]
        self.asked.append(day)
        answer = self.get(day, (503, ""))
        return answer.pop(0) if isinstance(answer, list) else answer

    def ingest(self, day, answer=None):
        """Run at 17:30 or 18:30 on that day in New Zealand, by the season."""
        if answer is not None:
            self[day] = answer
        self.brp.set(now=f"{day}T05:30:00Z")
        return self.brp.flow("bkbm_ingest")

    def monitor(self, day):
        self.brp.set(now=f"{day}T06:00:00Z")
        return self.brp.flow("carry_forward_monitor").succeeded()


@pytest.fixture
def nzfma(brp, web):
    return Nzfma(brp, web)
