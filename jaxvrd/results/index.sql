-- Everything here can be made again from the folder's files. Raise the version in index.py with any change.

CREATE TABLE IF NOT EXISTS results (
    id INTEGER PRIMARY KEY,
    file BLOB NOT NULL UNIQUE,  -- the JSON file's name, which may not be UTF-8
    file_stamp INTEGER NOT NULL,  -- a checksum of its name, size and time
    digest TEXT NOT NULL,  -- of the file, so that a copied folder is not parsed again
    folded_file BLOB NOT NULL,  -- its name without letter case
    key TEXT NOT NULL,
    source TEXT NOT NULL,
    content TEXT NOT NULL,
    settings TEXT NOT NULL,
    video INTEGER NOT NULL,
    looked_for TEXT NOT NULL  -- a digest in the table of that name
);
CREATE INDEX IF NOT EXISTS results_by_file_stamp ON results (file_stamp);
CREATE INDEX IF NOT EXISTS results_by_folded_file ON results (folded_file);
CREATE INDEX IF NOT EXISTS results_by_key ON results (key);
CREATE INDEX IF NOT EXISTS results_by_source ON results (source, file);
CREATE INDEX IF NOT EXISTS results_by_content ON results (content);

CREATE INDEX IF NOT EXISTS results_by_looked_for ON results (looked_for);

-- Each distinct `looked_for` of the results, as JSON.
CREATE TABLE IF NOT EXISTS looked_for (
    digest TEXT PRIMARY KEY,
    names BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS labels (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    sense TEXT,
    is_predicate INTEGER NOT NULL,
    uses INTEGER NOT NULL  -- the results that have it
);
CREATE INDEX IF NOT EXISTS labels_by_name ON labels (name);

-- A search first picks its triplets here, and then reads only their relations.
CREATE TABLE IF NOT EXISTS triplets (
    subject INTEGER NOT NULL,
    predicate INTEGER NOT NULL,
    object INTEGER NOT NULL,
    uses INTEGER NOT NULL,  -- the relations that have it
    ceiling REAL NOT NULL,  -- none of them scores more
    PRIMARY KEY (subject, predicate, object)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS triplets_by_predicate ON triplets (predicate);
CREATE INDEX IF NOT EXISTS triplets_by_object ON triplets (object, predicate);

CREATE TABLE IF NOT EXISTS relations (
    result INTEGER NOT NULL,
    position INTEGER NOT NULL,
    subject INTEGER NOT NULL,
    predicate INTEGER NOT NULL,
    object INTEGER NOT NULL,
    subject_id INTEGER NOT NULL,
    object_id INTEGER NOT NULL,
    score REAL NOT NULL,
    begin_seconds REAL,
    end_seconds REAL,
    subject_x1 REAL, subject_y1 REAL, subject_x2 REAL, subject_y2 REAL,
    object_x1 REAL, object_y1 REAL, object_x2 REAL, object_y2 REAL,
    PRIMARY KEY (result, position)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS relations_by_triplet ON relations (subject, predicate, object, score);

-- Each result's lines of a large folder's relations.csv: those that reach the usual least score.
CREATE TABLE IF NOT EXISTS likely_lines (
    result INTEGER PRIMARY KEY,
    count INTEGER NOT NULL,
    lines BLOB NOT NULL
);

-- The size and times that each input had when its content was last read.
CREATE TABLE IF NOT EXISTS input_stamps (
    result INTEGER PRIMARY KEY,
    stamp TEXT NOT NULL
);

-- Each result as the report encodes it, with a stamp of all else that the encoding depends on.
CREATE TABLE IF NOT EXISTS encodings (
    result INTEGER PRIMARY KEY,
    stamp TEXT NOT NULL,
    encoded BLOB NOT NULL
);
