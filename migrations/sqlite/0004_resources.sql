-- What the kernels need of the GPU. It is null for builds that were checked before.
ALTER TABLE builds ADD COLUMN spill_bytes BIGINT;
ALTER TABLE builds ADD COLUMN private_bytes BIGINT;
ALTER TABLE builds ADD COLUMN slm_bytes BIGINT;
ALTER TABLE builds ADD COLUMN grf_count BIGINT;
ALTER TABLE build_kernels ADD COLUMN spill_bytes BIGINT;
ALTER TABLE build_kernels ADD COLUMN private_bytes BIGINT;
ALTER TABLE build_kernels ADD COLUMN slm_bytes BIGINT;
ALTER TABLE build_kernels ADD COLUMN grf_count BIGINT;

DROP VIEW build_history;
CREATE VIEW build_history AS
SELECT id AS build, project, commit_id, branch, labels, backend, created_at / 1000 AS time, verdict, accepted,
       kernels, instructions, line_coverage, user_attribution, user_lines, agreement, weighted_agreement, warnings, recovered,
       spill_bytes, private_bytes, slm_bytes, grf_count
FROM builds
WHERE verdict IS NOT NULL;

DROP VIEW kernel_history;
CREATE VIEW kernel_history AS
SELECT b.id AS build, b.project, b.commit_id, b.branch, b.labels, b.backend, created_at / 1000 AS time, b.verdict,
       k.kernel, k.device, k.instructions,
       1.0 * k.with_line / NULLIF(k.instructions, 0) AS line_coverage,
       1.0 * k.with_user_line / NULLIF(k.instructions, 0) AS user_attribution,
       k.user_lines,
       1.0 * k.matched / NULLIF(k.reference_with_line, 0) AS agreement,
       k.matched_weight / NULLIF(k.weight, 0) AS weighted_agreement,
       k.recovered, k.spill_bytes, k.private_bytes, k.slm_bytes, k.grf_count
FROM builds b JOIN build_kernels k ON k.build = b.id;
