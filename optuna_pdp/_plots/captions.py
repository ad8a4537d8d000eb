"""The lines of a figure's caption."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from optuna_pdp._plots.text import LONGEST_ENTRY, wrap
from optuna_pdp._views.records import ImportanceRecord, OverlayRecord, Record

_IMPORTANCES = {
    "space": "Anywhere: effect over all ranges.",
    "best": "Near the best: what is left to tune.",
    "ard": "ARD: bending, not size.",
}


def caption_lines(
    records: Sequence[Record], kind: str | None, letters: int
) -> Iterator[tuple[str, bool]]:
    """Paragraphs of plain text, each with whether it says not to trust the figure."""
    for record in records:
        own, is_compared = "full" if record.is_empty else kind, isinstance(record, OverlayRecord)
        for subject, caption in record.captions.items() if own else ():
            subjects = [record.target_name] * (len(records) > 1) + [subject] * is_compared
            heading = "".join(f"{wrap(name, LONGEST_ENTRY, 1)[0]}: " for name in subjects if name)
            verdict = heading + caption.verdict
            if own == "verdict":
                yield verdict, not caption.trusted
            elif own == "full":
                yield verdict, not caption.trusted
                yield from ((str(item), False) for item in (*caption.remarks, *caption.notes))
            else:
                if len(verdict) > letters and caption.brief_verdict:
                    verdict = heading + caption.brief_verdict
                yield verdict, not caption.trusted
                line = caption.brief(0 if subjects else letters)
                yield from [(line, False)] if line else ()
    drawn = {key for one in records if isinstance(one, ImportanceRecord) for key in one.shares}
    if drawn and kind in ("short", "full"):
        yield " ".join(text for key, text in _IMPORTANCES.items() if key in drawn), False
