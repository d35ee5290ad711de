"""An open page follows what other commands do to its index."""

import pytest
from playwright.sync_api import expect

from signlookup import Corpus
from signlookup.lexicon.discovery import find_groups
from tests.review.driving import (
    choose_hit_at,
    expect_toast,
    look_again,
    press,
    retype,
    search_span,
    stored,
)


@pytest.fixture
def terminal(pose_corpus):
    """The same index as another process has it, with nothing in common but the files."""
    with Corpus(pose_corpus.path) as corpus:
        yield corpus


def test_metadata_imports_and_removals_reach_a_list(own_page, terminal, poses, tmp_path):
    page, cards = own_page, own_page.locator(".card")
    search_span(page, "story-a.pose", 2.0, 2.8)
    retype(page, "#label", "LAKE\n")
    choose_hit_at(page, "story-a.pose", 2.4)
    times = cards.locator(".time").all_inner_texts()

    (tmp_path / "signers.csv").write_text("video,signer\nstory-a.pose,Ana\nstory-b.pose,Ben\n")
    (tmp_path / "glosses.csv").write_text("video,start,end,gloss\nstory-a.pose,2,2.8,MARKED\n")
    terminal.add(poses.corpus, metadata=tmp_path / "signers.csv")
    terminal.import_annotations(tmp_path / "glosses.csv")
    look_again(page)
    expect(page.locator("#hit-name .signer")).to_have_text("Ana")
    expect(page.locator("#hit-glosses mark")).to_have_text("MARKED")
    assert set(cards.locator(".signer").all_inner_texts()) == {"Ana", "Ben"}
    assert cards.locator(".time").all_inner_texts() == times

    press(page, "3")
    expect(page.locator("#span-video option:checked")).to_have_text("story-a.pose")
    terminal.remove("story-a.pose")
    look_again(page)
    expect(page.locator("#span-video option")).to_have_text(["story-b.pose"])
    expect(page.locator("#span .problem")).to_contain_text("removed from the index")
    press(page, "Escape", "a", "t")
    expect_toast(page, "has left the index")
    assert set(cards.locator(".signer").all_inner_texts()) == {"Ben"}
    assert not stored(page, terminal)
    press(page, "3")
    expect(page.locator("#span .screen")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#span .problem")).to_be_empty()

    press(page, "Escape")
    terminal.remove("story-b.pose")
    look_again(page)
    expect(cards).to_have_count(0)
    press(page, "3")
    expect_toast(page, "has no videos")


def test_groups_show_what_has_been_discovered_and_imported_since(own_page, terminal, tmp_path):
    page, cards = own_page, own_page.locator("#members .card")
    press(page, "d")
    expect(page.locator("#group-summary")).to_contain_text("There are no groups")
    members = find_groups(terminal, 1)[0].members
    look_again(page)
    expect(cards).to_have_count(len(members))

    row = f"{members[0].track.video.path.name},{members[0].start},{members[0].end},NEW"
    (tmp_path / "glosses.csv").write_text(f"video,start,end,gloss\n{row}\n")
    terminal.import_annotations(tmp_path / "glosses.csv")
    look_again(page)
    expect(cards.first).to_contain_text("✓ NEW")
    expect(cards.first).to_be_disabled()
