-- The repository's default branch, as `submit` last found it.
ALTER TABLE projects ADD COLUMN repository_branch TEXT COLLATE "C";
-- A hash of what was built. Builds that share it are runs of one another.
ALTER TABLE builds ADD COLUMN content_key TEXT COLLATE "C";
-- Set for the build of a pull request.
ALTER TABLE builds ADD COLUMN target_branch TEXT COLLATE "C";
-- A queued job is not claimed until this one has ended.
ALTER TABLE jobs ADD COLUMN waits_for TEXT COLLATE "C";
