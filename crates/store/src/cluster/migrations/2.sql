-- A logical replication publication needs a primary key, which cannot be an expression. So `key` now holds the first
-- 2,600 bytes of a key, and two columns hold the rest of a longer one and its digest. No shorter row is rewritten.
ALTER TABLE lazulite.cluster ADD PRIMARY KEY (id);
DROP INDEX lazulite.rows_by_key;
ALTER TABLE lazulite.rows
    ADD key_suffix bytea NOT NULL DEFAULT '',
    ADD key_digest bytea NOT NULL DEFAULT '',
    REPLICA IDENTITY FULL;
CREATE FUNCTION lazulite.suffix(key bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
    RETURN substr(key, 2601);
UPDATE lazulite.rows
    SET key = lazulite.head(key), key_suffix = lazulite.suffix(key), key_digest = lazulite.digest(key)
    WHERE length(key) > 2600;
ALTER TABLE lazulite.rows ADD PRIMARY KEY (key, key_digest), REPLICA IDENTITY DEFAULT;

-- Truncation locks the table against every request, and a busy queue fills the same pages again within a minute.
ALTER TABLE lazulite.rows SET (vacuum_truncate = off);

-- Every read and write of a format 1 node calls this function, so from here on such a node only returns errors.
DROP FUNCTION lazulite.is_key;

-- The statements of a node are functions, because a pooler in transaction mode keeps neither prepared statements nor
-- session settings. PL/pgSQL caches their plans in each server process, and their settings last for one call.

-- Starts a write: rejects a node that no longer matches the database, and takes advisory locks in the given order.
-- The read of lazulite.cluster holds a table lock until the commit, for which a migration or a detach waits.
CREATE FUNCTION lazulite.begin_write(
    node_format integer, cluster_id bytea, lane_lock_id int8, lock_ids int8[], exclusive_flags bool[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    stored record;
BEGIN
    SELECT format, id INTO STRICT stored FROM lazulite.cluster;
    IF stored.format > node_format THEN
        RAISE 'the database has format %, and this node writes format %: upgrade Lazulite', stored.format, node_format;
    ELSIF stored.id <> cluster_id THEN
        RAISE 'the database was detached or replaced after this node started: restart the node';
    ELSIF NOT pg_try_advisory_xact_lock(lane_lock_id) THEN
        RAISE 'an earlier transaction of this node has not ended, and may be waiting for a synchronous standby';
    END IF;
    -- A commit returns once it is on disk, here and on any synchronous standby.
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    -- A commit whose wait for the standby is cancelled differs from a successful one only by a warning.
    IF current_setting('client_min_messages') = 'error' THEN
        SET LOCAL client_min_messages = warning;
    END IF;
    PERFORM CASE WHEN is_exclusive THEN pg_advisory_xact_lock(id) ELSE pg_advisory_xact_lock_shared(id) END
    FROM unnest(lock_ids, exclusive_flags) AS locks (id, is_exclusive);
END $$;

-- Returns (source, key, value). Source 0 is the clock, -n is the nth key, and n is the nth range, whose values are null
-- once it has passed `max_range_bytes`.
--
-- Each statement here and in write_rows has one good plan, along the index, whatever the statistics say. Keys are looked
-- up in subqueries: a join that was planned while the table was nearly empty would go on reading all of it as it grew.
CREATE FUNCTION lazulite.fetch_rows(keys bytea[], lows bytea[], highs bytea[], row_counts int8[], max_range_bytes int8)
RETURNS TABLE (source int8, row_key bytea, row_value bytea) LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
SET max_parallel_workers_per_gather = 0 SET jit = off
-- The result stays in memory. A fetch outside a transaction has no statement timeout, and can wait only for a lock.
SET work_mem = '64MB' SET lock_timeout = '15s' AS $$
BEGIN
    -- A pooler can move a connection to a standby, where an acknowledged write may be missing.
    IF pg_is_in_recovery() THEN
        RAISE 'the server is a standby';
    END IF;
    RETURN QUERY
    SELECT 0::int8, NULL::bytea, int8send((extract(epoch FROM clock_timestamp()) * 1000000)::int8)
    UNION ALL
    SELECT -n, NULL, (
        SELECT value FROM lazulite.rows WHERE key = lazulite.head(full_key) AND key_digest = lazulite.digest(full_key)
    )
    FROM unnest(keys) WITH ORDINALITY AS requested (full_key, n)
    UNION ALL
    SELECT n, page.key, page.value
    FROM unnest(lows, highs, row_counts) WITH ORDINALITY AS ranges (low, high, row_count, n), LATERAL (
        SELECT key || key_suffix,
            CASE WHEN sum(length(value)) OVER (ROWS UNBOUNDED PRECEDING) - length(value) < max_range_bytes THEN value END
        FROM (
            SELECT key, key_suffix, value FROM lazulite.rows
            WHERE key BETWEEN lazulite.head(low) AND lazulite.head(high)
                AND key || key_suffix >= low AND key || key_suffix < high
            ORDER BY key, key_suffix
            LIMIT row_count
        ) AS first
    ) AS page (key, value);
END $$;

-- A key in both lists ends up deleted.
CREATE FUNCTION lazulite.write_rows(deleted_keys bytea[], put_keys bytea[], put_values bytea[])
RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    IF cardinality(put_keys) > 0 THEN
        INSERT INTO lazulite.rows (key, key_suffix, key_digest, value)
        SELECT lazulite.head(full_key), lazulite.suffix(full_key), lazulite.digest(full_key), new_value
        FROM unnest(put_keys, put_values) AS puts (full_key, new_value)
        ON CONFLICT (key, key_digest) DO UPDATE SET value = excluded.value;
    END IF;
    IF cardinality(deleted_keys) > 0 THEN
        DELETE FROM lazulite.rows WHERE ctid = ANY (ARRAY (
            SELECT (
                SELECT ctid FROM lazulite.rows
                WHERE key = lazulite.head(full_key) AND key_digest = lazulite.digest(full_key)
            )
            FROM unnest(deleted_keys) AS full_key
        ));
    END IF;
END $$;
