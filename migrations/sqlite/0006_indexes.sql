-- Where each image of a large archive lies, as zstd-compressed JSON.
ALTER TABLE modules ADD COLUMN image_index BLOB;
-- When it was last uploaded, or given to a job or a comparison. Null stands for created_at.
ALTER TABLE reference_files ADD COLUMN used_at BIGINT;
-- The diagnostics that no kernel's table holds, as JSON. Set for a job that has rows in job_kernels.
ALTER TABLE jobs ADD COLUMN module_diagnostics TEXT;

-- Finds the rows of job_tables that a kernel's name may mean. A kernel has a key for each way to name it.
CREATE TABLE job_kernels (
    job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    name_key BIGINT NOT NULL,
    image BIGINT NOT NULL,
    ordinal BIGINT NOT NULL,
    PRIMARY KEY (job, name_key, image, ordinal)
) WITHOUT ROWID;
