-- name: offers
-- The latest version of each rate of a dataset from a date on, from every provider.
SELECT provider_id, {columns}
FROM market_raw.live_{table}
WHERE rate_date >= $since
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, {key} ORDER BY load_seq DESC) = 1

-- name: date_before
-- For each curve or benchmark, the last date before a day on which it is served. This gives the earliest of those.
SELECT MIN(rate_date) FROM (
    SELECT MAX(rate_date) AS rate_date FROM market_raw.served_{table} WHERE rate_date < $day GROUP BY {series}
) AS newest

-- name: newest_fx_spot
-- Each provider's newest published rate of each pair.
SELECT {columns} FROM market_raw.live_fx_spot
WHERE row_id IN (SELECT first_row_id FROM market_raw.fx_candidates WHERE NOT is_derived)

-- name: newest
-- Each provider's newest rate of each series.
SELECT {columns}
FROM market_raw.live_{table}
QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, {series} ORDER BY fixing_at DESC, load_seq DESC) = 1

-- name: around
-- Each provider's rates from `first` to `last`, and its nearest one on either side as far as `earliest` and `latest`.
WITH versions AS (
    SELECT *, CASE WHEN valid_at < $first THEN -1 WHEN valid_at > $last THEN 1 ELSE 0 END AS side
    FROM market_raw.live_{table}
    WHERE valid_at BETWEEN $earliest AND $latest
    QUALIFY ROW_NUMBER() OVER (PARTITION BY provider_id, {series}, fixing_at ORDER BY load_seq DESC) = 1
)
SELECT {columns}
FROM versions
QUALIFY side = 0
    OR (side < 0 AND valid_at = MAX(valid_at) OVER (PARTITION BY provider_id, {series}, side))
    OR (side > 0 AND valid_at = MIN(valid_at) OVER (PARTITION BY provider_id, {series}, side))

-- name: past
-- The last rates of each series before a time: a provider's own and, for the dates that a daily one lacks, another's.
SELECT * FROM (
    SELECT {series}, {value}, fixing_at, rate_date, valid_at FROM market_raw.live_{table}
    WHERE valid_at >= $earliest AND valid_at < $before AND (provider_id = $provider_id OR (
        $is_daily AND load_seq NOT IN (SELECT load_seq FROM market_raw.intraday_loads)
        AND provider_id IN (SELECT provider_id FROM market_raw.provider_ranks WHERE provider_rank IS NOT NULL)
    ))
    QUALIFY ROW_NUMBER() OVER (
        PARTITION BY {series}, {step} ORDER BY provider_id <> $provider_id, fixing_at DESC, load_seq DESC
    ) = 1
) AS rates
QUALIFY ROW_NUMBER() OVER (PARTITION BY {series} ORDER BY fixing_at DESC) <= $most

-- name: unreleased
-- The rows of open holds, and the provider's other held rows from a time on.
SELECT
    held.*, v_holds.status, v_holds.cause, v_holds.provider_id, live_runs.run_id, live_runs.source_version, is_fetched
FROM market_raw.held_{table} AS held
JOIN market.v_holds ON id = hold_id
JOIN market_raw.live_runs ON live_runs.load_seq = held.load_seq
WHERE v_holds.status = 'open'
    OR (v_holds.status <> 'released' AND v_holds.provider_id = $provider_id AND fixing_at >= $since)
ORDER BY held.valid_at, held.load_seq

-- name: signed_as_thinner
-- The curves of which a person has released a thinner one from this provider.
SELECT DISTINCT series FROM market.v_holds
WHERE dataset = $dataset AND provider_id = $provider_id AND cause = 'thinner' AND status = 'released'

-- name: one
SELECT * FROM market.v_holds WHERE id = $id

-- name: rows_of
SELECT held.*, runs.source_version, live_runs.load_seq IS NOT NULL AS is_live, is_fetched
FROM market_raw.held_{table} AS held
JOIN market_raw.runs ON runs.load_seq = held.load_seq
LEFT JOIN market_raw.live_runs ON live_runs.load_seq = held.load_seq
WHERE hold_id = $id
ORDER BY valid_at, held.load_seq

-- name: stored_since
-- Every version of a provider's rates from a time on.
SELECT row_id, load_seq, {stored} FROM market_raw.live_{table}
WHERE provider_id = $provider_id AND fixing_at >= $since
ORDER BY valid_at, load_seq

-- name: awaiting_witness
-- Open holds that another provider could settle, if there is another that has loaded anything.
SELECT * FROM market.v_holds
WHERE status = 'open' AND cause IN ('jump', 'range', 'surprise') AND dataset = $dataset AND valid_at BETWEEN $first AND $last
    AND (SELECT COUNT(DISTINCT provider_id) FROM market_raw.live_runs) > 1
ORDER BY held_at, series, provider_id

-- name: released_by_run
-- The holds whose standing release rests on a load's agreement.
SELECT v_holds.* FROM market.v_holds
JOIN market_raw.last_decisions ON subject_id = id
JOIN market_raw.hold_witnesses ON hold_witnesses.decision_seq = last_decisions.decision_seq
WHERE hold_witnesses.run_id = $run_id
ORDER BY held_at, id

-- name: of_run
SELECT * FROM market.v_holds
WHERE id IN (
    SELECT hold_id FROM market_raw.holds JOIN market_raw.runs ON runs.load_seq = holds.load_seq WHERE run_id = $run_id
)
ORDER BY dataset, series, id

-- name: override
SELECT * FROM market.v_overrides WHERE id = $id

-- name: overrides_of_pair
SELECT DISTINCT id FROM market.v_overrides
WHERE status = 'approved' AND base_currency IN ($base, $quote) AND quote_currency IN ($base, $quote)

-- name: served_until
-- For each open hold of a dataset, when the rate that is served in its place goes stale.
SELECT hold_id, MAX(served.stale_after) AS stale_after
FROM (
    SELECT DISTINCT hold_id, {fields} FROM market_raw.held_{table}
    WHERE hold_id IN (SELECT id FROM market.v_holds WHERE status = 'open')
) AS held
JOIN {view} AS served USING ({fields})
GROUP BY hold_id

-- name: load_of
SELECT * FROM market.v_ingestion_log WHERE load_seq = $load_seq AND data_type = $dataset
