"""Every link of every page opens, and no page names a command for which it has a button."""

import re

import pytest

from tests.console.homes import with_everything
from tests.sources.test_real_vendors import REPLIES

pytestmark = pytest.mark.slow
HAS_A_BUTTON = re.compile(r"brp (release|dismiss|approve|retract|suspend|resume|override|close|order set)")
PUBLISHED = {
    "ecb": ["ecb/*"],
    "rba": ["rba/f11.1*", "rba/f01d*", "rba/f1-data*"],
    "rbnz": ["rbnz/*daily*"],
    "ore": ["ore/*"],
    "bis": ["bis/*"],
}


def follow_links(console):
    """Open every link on one page of each kind. Pages that differ only in a name, an id or a date are of one kind."""
    waiting, kinds, faults = [console.url("/")], set(), []
    for url in waiting:
        reply = console.client.get(url)
        html = reply.text if "html" in reply.headers["content-type"] and "/data-docs" not in url else ""
        if reply.status_code != 200 or HAS_A_BUTTON.search(html):
            faults.append((url, reply.status_code, html.partition("<main")[2].partition("</main")[0][-400:]))
        if (kind := re.sub(r"(?<!dataset)(?<!action)=[^&]*|(?<=/)[0-9a-f]{8,}", "", url)) not in kinds:
            kinds.add(kind)
            links = (link.replace("&amp;", "&") for link in re.findall(r'<a [^>]*href="(/[^"#]*)', html))
            waiting += [link for link in dict.fromkeys(links) if link not in waiting]
    return waiting, faults


def test_every_link_opens(brp, nzfma, start_console):
    with_everything(brp, nzfma)
    opened, faults = follow_links(start_console())
    assert (faults, len(opened) > 100) == ([], True)


def test_every_link_opens_on_the_publishers_and_vendors_own_files(brp, real_files, start_console):
    for source, patterns in PUBLISHED.items():
        brp("ingest", source, *(path for each in patterns for path in sorted(real_files.glob(each)))).succeeded()
    vendors = {f"v_{re.sub('[.-]', '_', name)}": name for name in REPLIES}
    brp.set(providers=brp.file("".join(f"[{v}]\n{REPLIES[name][0]}\n" for v, name in vendors.items()), "all.toml"))
    for vendor, name in vendors.items():
        brp("ingest", vendor, real_files / "vendors" / name).succeeded()
    brp("ticks", "replay", *real_files.glob("ticks/*")).succeeded()
    brp.flow("quality_monitor").succeeded()
    opened, faults = follow_links(start_console())
    assert (faults, any(re.search(r"forward.*\+(ON|TN)", url) for url in opened)) == ([], True)
