-- The user's source files, each compressed, and stored once in a project under the SHA-256 of its bytes.
CREATE TABLE sources (
    project TEXT NOT NULL REFERENCES projects (name),
    id TEXT NOT NULL,
    content BLOB NOT NULL,
    used_at BIGINT NOT NULL,
    PRIMARY KEY (project, id)
);

CREATE TABLE job_sources (
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    path TEXT NOT NULL,
    project TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (job, path),
    FOREIGN KEY (project, source) REFERENCES sources (project, id)
);
CREATE INDEX job_sources_by_source ON job_sources (project, source);
