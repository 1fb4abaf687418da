-- One row. The id names a prefix of the blob store, and an object in it, which shows that the two belong together.
CREATE TABLE lazulite.cluster (format integer NOT NULL, id bytea NOT NULL);

-- Values of up to a page stay in their row, and none is compressed: both save more time than they cost space.
-- A queue leaves dead rows behind at its full rate, so vacuum starts early.
CREATE TABLE lazulite.rows (key bytea NOT NULL, value bytea NOT NULL) WITH (
    toast_tuple_target = 8160,
    fillfactor = 90,
    autovacuum_vacuum_scale_factor = 0.02,
    autovacuum_vacuum_cost_delay = 0
);
ALTER TABLE lazulite.rows ALTER value SET STORAGE EXTERNAL;

-- An index entry holds about 2,700 bytes, and Azure's longest names need more. So the index has a key's head, and a
-- digest that tells apart long keys with equal heads. A scan sorts those among themselves.
CREATE FUNCTION lazulite.head(key bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
    RETURN substr(key, 1, 2600);
CREATE FUNCTION lazulite.digest(key bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN length(key) > 2600 THEN sha256(key) ELSE '' END;
CREATE UNIQUE INDEX rows_by_key ON lazulite.rows (lazulite.head(key), lazulite.digest(key));
CREATE FUNCTION lazulite.is_key(key bytea, wanted bytea) RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN lazulite.head(key) = lazulite.head(wanted) AND lazulite.digest(key) = lazulite.digest(wanted);
