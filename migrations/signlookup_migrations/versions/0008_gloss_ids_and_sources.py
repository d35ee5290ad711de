"""Give glosses and verdicts ids, remember imported files, and map tracks across edits."""

import glob
import os
import re
import unicodedata
import uuid
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "0008"
down_revision = "0007"

_COUNTED = {"sqlite_autoincrement": True}


def upgrade() -> None:
    op.add_column("state", sa.Column("renames", sa.BigInteger, nullable=False, server_default="0"))
    _create_tables()
    for table in ("verdicts", "examples"):
        op.add_column(table, sa.Column("gloss_id", sa.Integer))
    op.add_column("verdicts", sa.Column("uid", sa.String(32)))
    op.add_column("verdicts", sa.Column("source", sa.Text, nullable=False, server_default=""))
    op.add_column("examples", sa.Column("source_id", sa.Integer))
    op.add_column("examples", sa.Column("signer", sa.Text))
    op.add_column("videos", sa.Column("former_paths", sa.JSON, nullable=False, server_default="[]"))
    op.execute("ALTER TABLE videos RENAME COLUMN successions TO mappings")

    _Migration().run()

    for table in ("terms", "marks", "layers", "renames"):
        op.drop_table(table)
    op.drop_index("ix_verdicts_gloss_key", "verdicts")
    for table, dropped in (("verdicts", "gloss_key"), ("examples", "source")):
        with op.batch_alter_table(table, table_kwargs=_COUNTED) as changed:
            changed.drop_column(dropped)
            changed.alter_column("gloss_id", nullable=False)
            changed.create_foreign_key(f"fk_{table}_gloss", "glosses", ["gloss_id"], ["id"])
            if table == "verdicts":
                changed.alter_column("uid", nullable=False)
        op.create_index(f"ix_{table}_gloss_id", table, ["gloss_id"])
    op.create_index("ix_verdicts_uid", "verdicts", ["uid"], unique=True)
    op.create_index("ix_verdicts_track_key", "verdicts", ["track_key"])
    op.execute("ALTER TABLE tracks RENAME COLUMN stays TO tracklets")
    for table in ("verdicts", "examples"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN traces TO fingerprints")


def _columns(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _create_tables() -> None:
    def key() -> sa.Column[int]:
        return sa.Column("id", sa.Integer, primary_key=True)

    def owner(name: str, table: str, **options: Any) -> sa.Column[int]:
        refers = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
        return sa.Column(name, sa.Integer, refers, nullable=False, **options)

    op.create_table(
        "glosses",
        key(),
        sa.Column("key", sa.Text, nullable=False, unique=True),
        sa.Column("name", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "aliases",
        key(),
        sa.Column("gloss_id", sa.Integer, sa.ForeignKey("glosses.id"), nullable=False),
        *_columns(key=sa.Text, until=sa.String(32), merged=sa.Boolean),
    )
    op.create_table(
        "sources",
        key(),
        *_columns(path=sa.Text, relative_path=sa.Text, options=sa.JSON, is_folder=sa.Boolean),
        *_columns(forgotten=sa.Boolean, size=sa.BigInteger, modified_ns=sa.BigInteger),
        *_columns(hash=sa.String(64), footage=sa.String(64)),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "annotation_sets",
        key(),
        owner("source_id", "sources", index=True),
        sa.Column("track_key", sa.String(32)),
        sa.Column("signer", sa.Text),
        *_columns(kind=sa.String(8), video=sa.Text, video_hash=sa.String(64), track=sa.Integer),
        *_columns(box=sa.JSON, anchors=sa.JSON, covered=sa.JSON, longest=sa.Double),
        *_columns(everyone=sa.Boolean, lag=sa.Double, trust=sa.Double, named=sa.Text),
        *_columns(shift=sa.Double, drift=sa.Double, followed=sa.Boolean),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "annotations",
        key(),
        owner("set_id", "annotation_sets"),
        *_columns(start=sa.Double, end=sa.Double, value=sa.Text, partial=sa.Boolean),
        sa.Column("gloss_id", sa.Integer, sa.ForeignKey("glosses.id"), index=True),
        sa.Column("tier", sa.Text),
        sa.Column("hand", sa.String(8)),
        sa.Column("signer", sa.Text),
        sa.Column("vocabulary_id", sa.Text),
        sa.Index("ix_annotations_time", "set_id", "start"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "text_terms",
        sa.Column(
            "term", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True
        ),
        owner("annotation_id", "annotations", primary_key=True, index=True),
        sa.Column("place", sa.Double, primary_key=True),
    )


def _key(text: str) -> str:
    """Fold a gloss as this release does."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())[:600]


class _Migration:
    """This moves the rows of the old tables into the new ones."""

    def __init__(self) -> None:
        self.connection, self.glosses = op.get_bind(), dict[str, int]()
        self.metadata = sa.MetaData()

    def table(self, name: str) -> sa.Table:
        return sa.Table(name, self.metadata, autoload_with=self.connection)

    def rows(self, name: str, *columns: str) -> list[Any]:
        table = self.table(name)
        chosen = sa.select(*(table.c[column] for column in columns or table.c.keys()))
        return list(self.connection.execute(chosen.order_by(*table.primary_key)))

    def insert(self, name: str, /, **values: Any) -> int:
        key = self.connection.execute(sa.insert(self.table(name)), values).inserted_primary_key
        assert key
        return int(key[0])

    def update(self, name: str, rows: Iterable[dict[str, Any]]) -> None:
        """Set the values of each row on the one whose id is under `which`."""
        table = self.table(name)
        if values := list(rows):
            chosen = sa.update(table).where(table.c.id == sa.bindparam("which"))
            self.connection.execute(chosen, values)

    def gloss_id(self, name: str) -> int:
        if (key := _key(name)) not in self.glosses:
            self.glosses[key] = self.insert("glosses", key=key)
        return self.glosses[key]

    def run(self) -> None:
        examples = self.rows("examples", "id", "gloss", "given_gloss", "in_corpus", "source")
        sources = self.copy_annotations(self.renamed(examples))
        self.update(
            "examples",
            (
                {
                    "which": e.id,
                    "gloss_id": self.gloss_id(e.gloss),
                    "source_id": sources.get(e.source, 0) if e.source else None,
                }
                for e in examples
            ),
        )
        self.update(
            "verdicts",
            (
                {
                    "which": number,
                    "gloss_id": self.gloss_id(gloss),
                    "uid": f"v{uuid.uuid4().hex[:20]}",
                }
                for number, gloss in self.rows("verdicts", "id", "gloss")
            ),
        )
        self.update(
            "videos",
            (
                {
                    "which": number,
                    "mappings": [
                        [*track, [[*turn, 0] for turn in turns], video_hash if turns else "", ""]
                        for *track, turns in mappings
                    ],
                }
                for number, video_hash, mappings in self.rows("videos", "id", "hash", "mappings")
            ),
        )

    def renamed(self, examples: list[Any]) -> dict[str, int]:
        """Store the renamings as aliases. Map each key that files still use to its new gloss."""
        entries = {_key(example.gloss) for example in examples}
        taken = {(_key(e.given_gloss), _key(e.gloss)) for e in examples if e.in_corpus}
        used = set(self.connection.scalars(sa.select(self.table("marks").c.gloss_key).distinct()))
        renamed: dict[str, int] = {}
        for old, new, made in sorted(self.rows("renames"), key=lambda row: row.made):
            number = self.gloss_id(new)
            self.update("glosses", [{"which": number, "name": new}])
            self.insert("aliases", key=old, gloss_id=number, until=made, merged=False)
            # Of a gloss that was renamed twice, the files' own examples tell which they mean.
            # A new name that the files use too may have corrected a clip, and not the files.
            unchanged = old in entries or _key(new) in used
            if not unchanged and (old not in renamed or (old, _key(new)) in taken):
                renamed[old] = number
        return renamed

    def copy_annotations(self, renamed: dict[str, int]) -> dict[str, int]:
        """Copy each file's annotation sets, annotations and terms. Map its path to its new id."""
        marks, terms, annotations = map(self.table, ("marks", "terms", "annotations"))
        files, sources, videos = defaultdict(list), {}, self.rows("videos", "path", "relative_path")
        for layer in self.rows("layers"):
            files[layer.source].append(layer)
        for path, layers in files.items():
            held = {
                layer.id: self.connection.execute(
                    sa.select(marks).filter_by(layer_id=layer.id).order_by(marks.c.id)
                ).all()
                for layer in layers
            }
            sources[path] = self.insert(
                "sources", path=Path(path).as_posix(), relative_path=_relative(Path(path), videos),
                options=_options(layers, held), is_folder=False, forgotten=False,
                size=0, modified_ns=0, hash="", footage="",
            )  # fmt: skip
            for layer in layers:
                values = layer._asdict() | {"source_id": sources[path]}
                values["drift"] = layer.shift if layer.followed else 0.0
                del values["id"], values["source"]
                set_id = self.insert("annotation_sets", **values)
                rows = [mark._asdict() for mark in held[layer.id]]
                for row in rows:
                    key = row.pop("gloss_key")
                    row["gloss_id"] = key and (renamed.get(key) or self.gloss_id(key))
                    row["set_id"], row["partial"] = set_id, row.pop("added")
                    del row["layer_id"]
                if rows:
                    self.connection.execute(sa.insert(annotations), rows)
        columns = ["term", "annotation_id", "place"]
        self.connection.execute(sa.insert(self.table("text_terms")).from_select(columns, terms))
        if self.connection.dialect.name == "postgresql":
            # The annotations kept their ids, which the sequence does not know.
            sequence = "pg_get_serial_sequence('annotations', 'id')"
            op.execute(f"SELECT setval({sequence}, max(id)) FROM annotations")
        return sources


def _options(layers: list[Any], marks: dict[int, Any]) -> dict[str, Any]:
    """Work out options that import what a file gave, since its real options were not kept."""
    tiers: dict[str, set[str]] = {"glosses": set(), "text": set()}
    skip: set[str] = set()
    for layer in layers:
        tiers[layer.kind] |= {mark.tier for mark in marks[layer.id] if mark.tier}
        if layer.kind == "glosses":
            skip |= {glob.escape(mark.value) for mark in marks[layer.id] if not mark.gloss_key}
    kinds = {layer.kind for layer in layers}
    # Such tiers are known by their names, and so are the others that belong with them.
    by_name = all(re.search("glos|hand", tier, re.I) for tier in tiers["glosses"])
    return {
        "kind": kinds.pop() if len(kinds) == 1 and not any(tiers.values()) else None,
        "tiers": [] if by_name else sorted(tiers["glosses"]),
        "text_tiers": sorted(tiers["text"]),
        "skip": sorted(skip),
    }


def _relative(path: Path, videos: list[Any]) -> str:
    """Spell a path relative to where the index was when it last stored the paths of its videos."""
    index = context.config.attributes["index"]
    if videos:
        video, relative = min(videos, key=lambda row: row.relative_path.count("../"))
        depth, steps = relative.count("../"), len(Path(relative).parts)
        if Path(os.path.normpath(index / relative)) != Path(video):
            with suppress(IndexError):
                index = Path(video).parents[steps - depth - 1].joinpath(*["_"] * depth)
    with suppress(ValueError):  # It is on another drive, on Windows.
        return Path(os.path.relpath(path, index)).as_posix()
    return path.as_posix()
