-- The user's source files, each compressed, and stored once in a project under the SHA-256 of its bytes.
CREATE TABLE sources (
    project TEXT COLLATE "C" NOT NULL REFERENCES projects (name),
    id TEXT COLLATE "C" NOT NULL,
    content BYTEA NOT NULL,
    used_at BIGINT NOT NULL,
    PRIMARY KEY (project, id)
);

CREATE TABLE job_sources (
    job TEXT COLLATE "C" NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    path TEXT COLLATE "C" NOT NULL,
    project TEXT COLLATE "C" NOT NULL,
    source TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (job, path),
    FOREIGN KEY (project, source) REFERENCES sources (project, id)
);
CREATE INDEX job_sources_by_source ON job_sources (project, source);
