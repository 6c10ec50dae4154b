-- The overview counts recent merges without reading older fixes.
CREATE INDEX fixes_by_change ON fixes (state, changed_at) INCLUDE (repository_id);
