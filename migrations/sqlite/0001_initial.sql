-- Times are milliseconds since 1970, UTC. Ids of jobs, builds and comparisons are UUIDv7, so they sort by time.

CREATE TABLE projects (
    name TEXT PRIMARY KEY,
    settings TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

-- A row stands for an object in the blob store, and is the lock that orders uploads and deletions of it.
CREATE TABLE blobs (
    id TEXT PRIMARY KEY,
    size BIGINT NOT NULL
);

-- An upload in progress, which keeps its blob from being deleted.
CREATE TABLE blob_holds (
    blob TEXT NOT NULL REFERENCES blobs (id) ON DELETE CASCADE,
    holder TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (blob, holder)
);

CREATE TABLE modules (
    project TEXT NOT NULL REFERENCES projects (name),
    id TEXT NOT NULL REFERENCES blobs (id),
    size BIGINT NOT NULL,
    kernel_count BIGINT NOT NULL,
    description TEXT NOT NULL,
    -- Of the code that made its description and its rows in module_kernels.
    resolver_version TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    used_at BIGINT NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE INDEX modules_by_blob ON modules (id);
CREATE INDEX modules_by_age ON modules (project, created_at, id);
CREATE INDEX modules_by_use ON modules (used_at);

-- The kernels that have debug info, where a release build looks for its twin.
CREATE TABLE module_kernels (
    project TEXT NOT NULL,
    module TEXT NOT NULL,
    identity TEXT NOT NULL,
    -- The module's.
    created_at BIGINT NOT NULL,
    PRIMARY KEY (project, module, identity),
    FOREIGN KEY (project, module) REFERENCES modules (project, id) ON DELETE CASCADE
);
CREATE INDEX module_kernels_by_identity ON module_kernels (project, identity, created_at, module);

CREATE TABLE recompilations (
    project TEXT NOT NULL,
    module TEXT NOT NULL,
    device TEXT NOT NULL,
    compiled TEXT NOT NULL,
    compiler TEXT NOT NULL,
    PRIMARY KEY (project, module, device),
    FOREIGN KEY (project, module) REFERENCES modules (project, id) ON DELETE CASCADE,
    FOREIGN KEY (project, compiled) REFERENCES modules (project, id) ON DELETE CASCADE
);
CREATE INDEX recompilations_by_result ON recompilations (project, compiled);

CREATE TABLE reference_files (
    project TEXT NOT NULL REFERENCES projects (name),
    id TEXT NOT NULL,
    blob TEXT NOT NULL REFERENCES blobs (id),
    description TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE INDEX reference_files_by_blob ON reference_files (blob);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (name),
    kind TEXT NOT NULL,
    backend TEXT NOT NULL,
    -- What a worker must offer to claim it.
    needs TEXT NOT NULL,
    request TEXT NOT NULL,
    status TEXT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    worker TEXT,
    -- New for each attempt. Only its holder can renew it or end the job.
    lease TEXT,
    lease_until BIGINT,
    error TEXT,
    result TEXT,
    resolver_version TEXT,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    freed_at BIGINT
);
CREATE INDEX jobs_by_project ON jobs (project, id);
CREATE INDEX jobs_by_status ON jobs (status, id);
CREATE INDEX jobs_to_free ON jobs (finished_at) WHERE freed_at IS NULL;

CREATE TABLE job_modules (
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    module TEXT NOT NULL,
    PRIMARY KEY (job, module)
);
CREATE INDEX job_modules_by_module ON job_modules (module);

-- The locations of one kernel, in the encoding of src/table/encoding.rs.
CREATE TABLE job_tables (
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    ordinal BIGINT NOT NULL,
    encoded BLOB NOT NULL,
    PRIMARY KEY (job, ordinal)
);

CREATE TABLE workers (
    id TEXT PRIMARY KEY,
    offers TEXT NOT NULL,
    seen_at BIGINT NOT NULL
);

CREATE TABLE comparisons (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects (name),
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    report TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX comparisons_by_job ON comparisons (job, id);

-- A run of one kernel's entries as zstd-compressed JSON, with the categories that occur in it.
CREATE TABLE comparison_entries (
    comparison TEXT NOT NULL REFERENCES comparisons (id) ON DELETE CASCADE,
    ordinal BIGINT NOT NULL,
    kernel TEXT NOT NULL,
    categories TEXT NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (comparison, ordinal)
);

-- A build has the id of the job that checks it. Its verdict and figures are null until that job has succeeded.
CREATE TABLE builds (
    id TEXT PRIMARY KEY REFERENCES jobs (id),
    project TEXT NOT NULL REFERENCES projects (name),
    commit_id TEXT NOT NULL,
    branch TEXT NOT NULL,
    labels TEXT NOT NULL,
    backend TEXT NOT NULL,
    -- A hash of the request, so that a retry finds this build.
    request_key TEXT,
    created_at BIGINT NOT NULL,
    verdict TEXT,
    accepted BIGINT NOT NULL DEFAULT 0,
    pinned BIGINT NOT NULL DEFAULT 0,
    -- Passed or accepted.
    is_good BIGINT NOT NULL DEFAULT 0,
    baseline TEXT,
    kernels BIGINT,
    instructions BIGINT,
    line_coverage DOUBLE PRECISION,
    user_attribution DOUBLE PRECISION,
    user_lines BIGINT,
    agreement DOUBLE PRECISION,
    weighted_agreement DOUBLE PRECISION,
    warnings BIGINT
);
CREATE UNIQUE INDEX builds_by_request ON builds (project, request_key);
CREATE INDEX builds_by_project ON builds (project, id);
CREATE INDEX builds_by_branch ON builds (project, branch, id);
CREATE INDEX builds_by_backend ON builds (project, backend, id);
CREATE INDEX builds_by_commit ON builds (project, commit_id, id);
CREATE INDEX builds_that_are_good ON builds (project, branch, id) WHERE is_good = 1;

-- Both are zstd-compressed JSON: the gates' results, and what a later build needs of its baseline.
CREATE TABLE build_details (
    build TEXT PRIMARY KEY REFERENCES builds (id) ON DELETE CASCADE,
    report BLOB NOT NULL,
    digest BLOB NOT NULL
);

CREATE TABLE build_labels (
    project TEXT NOT NULL,
    label TEXT NOT NULL,
    build TEXT NOT NULL REFERENCES builds (id) ON DELETE CASCADE,
    PRIMARY KEY (project, label, build)
);

CREATE TABLE build_kernels (
    build TEXT NOT NULL REFERENCES builds (id) ON DELETE CASCADE,
    ordinal BIGINT NOT NULL,
    project TEXT NOT NULL,
    kernel TEXT NOT NULL,
    -- A hash of the name that is the same for all its spellings.
    kernel_key TEXT NOT NULL,
    device TEXT NOT NULL,
    instructions BIGINT NOT NULL,
    with_line BIGINT NOT NULL,
    with_user_line BIGINT NOT NULL,
    user_lines BIGINT NOT NULL,
    reference_with_line BIGINT NOT NULL,
    matched BIGINT NOT NULL,
    weight DOUBLE PRECISION NOT NULL,
    matched_weight DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (build, ordinal)
);
CREATE INDEX build_kernels_by_kernel ON build_kernels (project, kernel_key, build);
CREATE INDEX build_kernels_by_device ON build_kernels (project, device, build);

-- The lines or the weights of a build's reference for one kernel's code, as zstd-compressed JSON. Later builds with that
-- code use the latest of each that a good build of their own branch or the default one has.
CREATE TABLE kernel_references (
    project TEXT NOT NULL REFERENCES projects (name),
    identity TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    build TEXT NOT NULL REFERENCES builds (id) ON DELETE CASCADE,
    role TEXT NOT NULL,
    rows_json BLOB NOT NULL,
    added_at BIGINT NOT NULL,
    PRIMARY KEY (project, identity, role, build)
);
CREATE INDEX kernel_references_by_code ON kernel_references (project, fingerprint);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    rights TEXT NOT NULL,
    -- A JSON list; an empty one means all projects.
    projects TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE VIEW build_history AS
SELECT id AS build, project, commit_id, branch, labels, backend, created_at / 1000 AS time, verdict, accepted,
       kernels, instructions, line_coverage, user_attribution, user_lines, agreement, weighted_agreement, warnings
FROM builds
WHERE verdict IS NOT NULL;

CREATE VIEW kernel_history AS
SELECT b.id AS build, b.project, b.commit_id, b.branch, b.labels, b.backend, created_at / 1000 AS time, b.verdict,
       k.kernel, k.device, k.instructions,
       1.0 * k.with_line / NULLIF(k.instructions, 0) AS line_coverage,
       1.0 * k.with_user_line / NULLIF(k.instructions, 0) AS user_attribution,
       k.user_lines,
       1.0 * k.matched / NULLIF(k.reference_with_line, 0) AS agreement,
       k.matched_weight / NULLIF(k.weight, 0) AS weighted_agreement
FROM builds b JOIN build_kernels k ON k.build = b.id;
