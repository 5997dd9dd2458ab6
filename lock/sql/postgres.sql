-- Ticketlock's tables for PostgreSQL, version 1. Safe to run again.
-- Times are microseconds since 1970 on the database's clock.

CREATE TABLE IF NOT EXISTS ticketlock_leases (
    id      bigint PRIMARY KEY,
    expires bigint NOT NULL
);

-- A name belongs to one of 4,096 stripes, whose row orders its claims.
CREATE TABLE IF NOT EXISTS ticketlock_stripes (
    stripe smallint PRIMARY KEY,
    serial bigint NOT NULL
) WITH (fillfactor = 30);

-- A claim counts for as long as its lease has a row. The key starts with the
-- stripe, so that the pages of dead entries are reused between vacuums.
CREATE TABLE IF NOT EXISTS ticketlock_claims (
    id     uuid NOT NULL,
    lease  bigint NOT NULL,
    serial bigint NOT NULL,
    joined bigint NOT NULL,
    stripe smallint NOT NULL,
    broken boolean NOT NULL DEFAULT false,
    shape  text NOT NULL,
    name   bytea NOT NULL,
    note   bytea NOT NULL,
    PRIMARY KEY (stripe, id)
) WITH (vacuum_truncate = false); -- truncating would lock everyone out

CREATE INDEX IF NOT EXISTS ticketlock_claims_by_lease ON ticketlock_claims (lease, stripe);

CREATE TABLE IF NOT EXISTS ticketlock_values (
    name    bytea PRIMARY KEY,
    version bigint NOT NULL,
    data    bytea NOT NULL
);

-- The tables swing between empty and large faster than statistics can follow,
-- so the two functions leave the planner nothing but look-ups by index.
CREATE OR REPLACE FUNCTION ticketlock_write_v1(owner bigint, leaves jsonb, lowers jsonb, joins jsonb)
RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET enable_material = off SET jit = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    clock bigint := extract(epoch FROM statement_timestamp()) * 1000000;
BEGIN
    IF leaves IS NOT NULL THEN
        DELETE FROM ticketlock_claims c USING jsonb_to_recordset(leaves) x(stripe smallint, id uuid)
        WHERE c.stripe = x.stripe AND c.id = x.id AND c.lease - owner = 0; -- a form that no index serves
    END IF;
    IF lowers IS NOT NULL THEN
        UPDATE ticketlock_claims c SET shape = x.shape FROM jsonb_to_recordset(lowers) x(stripe smallint, id uuid, shape text)
        WHERE c.stripe = x.stripe AND c.id = x.id AND c.lease - owner = 0;
    END IF;
    IF joins IS NOT NULL THEN
        -- A stripe's row stays locked until the commit, so serials are in commit
        -- order. Every group takes its rows in one order, so none can deadlock.
        WITH x AS (
            SELECT * FROM jsonb_to_recordset(joins) x(stripe smallint, id uuid, shape text, name text, note text)
            WHERE EXISTS (SELECT FROM ticketlock_leases WHERE id = owner AND expires > clock)
        ), drawn AS (
            INSERT INTO ticketlock_stripes AS s SELECT DISTINCT stripe, clock FROM x ORDER BY stripe
            ON CONFLICT (stripe) DO UPDATE SET serial = greatest(s.serial + 1, clock)
            RETURNING stripe, serial
        )
        INSERT INTO ticketlock_claims (id, lease, serial, joined, stripe, shape, name, note)
        SELECT id, owner, serial, clock, stripe, shape, decode(name, 'hex'), decode(note, 'hex')
        FROM x JOIN drawn USING (stripe);
    END IF;
END $$;

-- Runs after the commit, as a joiner's listing does: so of a claim that leaves
-- and one that joins behind it, at least one sees the other.
CREATE OR REPLACE FUNCTION ticketlock_report_v1(owner bigint, freed jsonb, standing jsonb)
RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off
SET enable_material = off SET jit = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    clock bigint := extract(epoch FROM statement_timestamp()) * 1000000;
BEGIN
    IF freed IS NOT NULL THEN
        PERFORM pg_notify('ticketlock', x.id) FROM jsonb_to_recordset(freed) x(stripe smallint, id text)
        WHERE EXISTS (SELECT FROM ticketlock_claims c WHERE c.stripe = x.stripe AND c.lease <> owner OFFSET 0);
    END IF;
    IF standing IS NULL THEN
        RETURN '';
    END IF;
    RETURN (
        SELECT coalesce(string_agg(concat_ws(' ', x.id, c.id, c.serial, c.expires - clock, c.shape), chr(10)), '')
        FROM jsonb_to_recordset(standing) x(stripe smallint, id text, name text), LATERAL (
            SELECT id, serial, shape, (SELECT expires FROM ticketlock_leases l WHERE l.id = c.lease)
            FROM ticketlock_claims c WHERE c.stripe = x.stripe AND c.name = decode(x.name, 'hex') OFFSET 0
        ) c WHERE c.expires IS NOT NULL
    );
END $$;

-- Commits before it answers, so a client that stops reading holds no lock.
CREATE OR REPLACE PROCEDURE ticketlock_commit_v1(owner bigint, leaves jsonb, lowers jsonb, joins jsonb, INOUT queues text DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    done text;
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    done := ticketlock_write_v1(owner, leaves, lowers, joins);
    COMMIT;
    done := set_config('synchronous_commit', 'off', true); -- all that is left to write is a hint
    queues := ticketlock_report_v1(owner, coalesce(leaves || lowers, leaves, lowers), coalesce(lowers || joins, lowers, joins));
END $$;

CREATE TABLE IF NOT EXISTS ticketlock_schema (version integer PRIMARY KEY);

INSERT INTO ticketlock_schema VALUES (1) ON CONFLICT DO NOTHING;
