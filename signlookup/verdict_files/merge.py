"""This module decides which verdicts of a file are new, and which stored ones they replace."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from signlookup.annotations.verdicts import Verdict, new_uid
from signlookup.core.occurrences import Timeline, same_person
from signlookup.core.spans import overlap_length, shifted
from signlookup.core.text import normalize_name
from signlookup.verdict_files.locate import IncomingVerdict, VerdictFile

_EXACT, _FOUND_AGAIN = 0.002, 0.1
"""Times differ by up to these seconds through rounding, and after placing by fingerprint."""


class Merge:
    """This merges files into all the verdicts that were ever stored. The later of two stands.

    `new` are the verdicts to store, each with the uids of those that it replaces. `outdated` are
    left out, because their annotators have said something else since.
    """

    def __init__(self, history: Sequence[Verdict]) -> None:
        self.new: list[tuple[Verdict, list[str]]] = []
        self.outdated: list[Verdict] = []
        self._by_uid: dict[str, Verdict] = {}
        self._by_annotator: dict[str, Timeline[Verdict]] = defaultdict(Timeline)
        by_id = {verdict.id: verdict for verdict in history}
        self._replacement = {v.uid: by_id[v.replaced_by] for v in history if v.replaced_by in by_id}
        for verdict in history:
            self._remember(verdict)

    def _remember(self, verdict: Verdict) -> None:
        self._by_uid[verdict.uid] = verdict
        self._by_annotator[verdict.who].add(verdict.reach, verdict)

    def _near(self, verdict: Verdict) -> list[Verdict]:
        """List the same annotator's verdicts on the same person around a verdict."""
        near = self._by_annotator[verdict.who].near(verdict.reach)
        return [old for _, old in near if same_person(old.track, verdict.track)]

    def stands(self, uid: str) -> bool:
        """Tell whether the verdict with this uid is stored and has not been replaced."""
        return uid in self._by_uid and uid not in self._replacement

    def _latest(self, verdict: Verdict) -> Verdict:
        """Follow a verdict's replacements to the one that stands."""
        while verdict.uid in self._replacement:
            verdict = self._replacement[verdict.uid]
        return verdict

    def add(self, file: VerdictFile) -> None:
        """Merge a file whose verdicts have been located. Its rows never replace each other."""
        in_file = {v.uid for row in file.rows for v in self._near(row.verdict) if _repeats(row, v)}
        for row in sorted(file.rows, key=lambda row: row.verdict.made):
            new, near = row.verdict, self._near(row.verdict)
            same = [old for old in near if _repeats(row, old)]
            others = (old for old in near if old.uid not in in_file)
            original = self._by_uid.get(new.uid) or _original(row, others)
            if row.exported and not (original or row.edited):
                known = any(old.made >= new.made for old in same)
                new = replace(new, uid=new.uid or new_uid())
            else:
                # Going back to a verdict from before the export, or to the first, counts as new.
                if row.exported:
                    since = (original or new).made
                    same = [old for old in same if old.made >= since and _same_hit(old, new)]
                renamed = row.edited or not row.exported
                renamed = renamed and all(old.imported_from != file.path.name for old in same)
                known = not all(self._edited_away(old, file, in_file, renamed) for old in same)
                made = max(new.made, file.saved) if row.exported else new.made
                new = replace(new, uid=new_uid(), made=made, imported_from=file.path.name)
            if known:
                if not any(_repeats(row, self._latest(old)) for old in same):
                    self.outdated.append(new)
            elif any(old.made > new.made and old.replaces(new) for old in near):
                self.outdated.append(new)
            else:
                self._store(new, near, original, in_file)
                in_file.add(new.uid)

    def _edited_away(
        self, old: Verdict, file: VerdictFile, in_file: set[str], renamed: bool
    ) -> bool:
        """Tell whether a verdict was replaced by a row that this file once had, and has no longer.

        If the file may have been `renamed`, any file that was saved before it counts as this one.
        """
        later = self._replacement.get(old.uid)
        if later is None or not later.imported_from or later.uid in in_file:
            return False
        return later.imported_from == file.path.name or (renamed and later.made < file.saved)

    def _store(
        self, new: Verdict, near: Sequence[Verdict], original: Verdict | None, in_file: set[str]
    ) -> None:
        """Add a verdict to `new`, with the uids of the standing ones that it replaces."""
        earlier = [old for old in near if old.made < new.made or old.uid not in in_file]
        replaced = [old for old in earlier if new.replaces(old)]
        # A row that has been corrected takes back what it said, under whichever gloss.
        replaced += [old for old in earlier if old.uid not in in_file and _same_row(old, new)]
        if original and original.who == new.who:
            latest = self._latest(original)
            if latest is original or latest.imported_from == new.imported_from:
                replaced.append(latest)
        uids = sorted({v.uid for v in replaced if self.stands(v.uid) and v.made <= new.made})
        self._replacement |= dict.fromkeys(uids, new)
        self._remember(new)
        self.new.append((new, uids))


def _close(a: Sequence[float], b: Sequence[float], seconds: float) -> bool:
    """Tell whether two spans differ by less than `seconds` at both ends."""
    return all(abs(x - y) < seconds for x, y in zip(a, b, strict=True))


def _same_hit(old: Verdict, new: Verdict) -> bool:
    """Tell whether two verdicts answer the same proposed hit."""
    return _close(old.anchor.moment, new.anchor.moment, _FOUND_AGAIN)


def _repeats(row: IncomingVerdict, old: Verdict) -> bool:
    """Tell whether a row says just what a stored verdict does, under its name then or now."""
    new = row.verdict
    same_name = normalize_name(old.given_gloss) == normalize_name(new.given_gloss)
    if not (same_name or old.key == new.key) or old.accepted != new.accepted:
        return False
    if (new.kind != "hit" or new.hand) and (old.kind, old.hand) != (new.kind, new.hand):
        return False
    # A list of hits says nothing of the boundaries that were set on the page.
    is_hit = not row.exported and new.score is not None
    listed = is_hit and _close(old.anchor.moment, new.moment, _EXACT)
    alike = _close(shifted(old.span, -old.proposed[0]), shifted(new.span, -new.proposed[0]), _EXACT)
    return _close(old.moment, new.moment, _EXACT) or (_same_hit(old, new) and (alike or listed))


def _original(row: IncomingVerdict, stored: Iterable[Verdict]) -> Verdict | None:
    """Find the verdict that a row was exported as, by its hit and date: old exports have no ids."""
    new, dated = row.verdict, stored if row.exported and not row.verdict.uid else ()
    return next((old for old in dated if old.made == new.made and _same_hit(old, new)), None)


def _same_row(old: Verdict, new: Verdict) -> bool:
    """Tell whether two verdicts came from one row of a list of hits.

    The score tells a row from those of the next search.
    """
    same_file = bool(new.imported_from) and old.imported_from == new.imported_from
    same_query = old.score == new.score and (new.score is not None or old.key == new.key)
    same_query = same_query and old.kind == new.kind
    return same_file and same_query and overlap_length(old.moment, new.moment) > 0
