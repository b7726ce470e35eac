SELECT
    config_key, config_value, effective_from,
    LEAD(effective_from) OVER (PARTITION BY config_key ORDER BY version_seq) AS effective_to,
    changed_by, reason
FROM governance_meta.config_versions
