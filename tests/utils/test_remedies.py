"""A remedy for the page names its controls as the page labels them."""

import re
from pathlib import Path

import pytest

import optuna_pdp
from optuna_pdp._surrogates import catalog
from optuna_pdp._utils import messages
from optuna_pdp._views import registry

STATIC = Path(optuna_pdp.__file__).parent / "dashboard" / "static"
PAGE_REMEDIES = {
    name: remedy.page
    for name, remedy in vars(messages).items()
    if isinstance(remedy, messages.Remedy) and remedy.page
}
WITHOUT_A_CONTROL = {"DECLARE_LOG", "SELECT_FEWER"}  # They ask for a change to the study.


def labels_on_the_page():
    """Return the page's own texts, and the menus' items and figures' titles that it is given."""
    html = (STATIC / "index.html").read_text(encoding="utf-8")
    labels = {text.split(",")[0].strip() for text in re.findall(r">([^<>]+)<", html)}
    for path in (STATIC / "controls.js", catalog.__file__, registry.__file__):
        labels.update(re.findall(r'"([^"\n]+)"', Path(path).read_text(encoding="utf-8")))
    return labels


@pytest.mark.parametrize("name", sorted(PAGE_REMEDIES.keys() - WITHOUT_A_CONTROL))
def test_a_remedy_quotes_labels_that_the_page_has(name):
    quoted = set(re.findall("“(.*?)”", PAGE_REMEDIES[name]))
    assert quoted
    assert quoted - labels_on_the_page() == set()
