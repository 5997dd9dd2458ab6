-- Ticketlock's tables for MySQL and MariaDB, version 1. Safe to run again.
-- Times are microseconds since 1970 on the database's clock.
DELIMITER //

CREATE TABLE IF NOT EXISTS ticketlock_leases (
    id      BIGINT PRIMARY KEY,
    expires BIGINT NOT NULL
) ENGINE = InnoDB //

-- A name belongs to one of 4,096 stripes, whose row orders its claims.
CREATE TABLE IF NOT EXISTS ticketlock_stripes (
    stripe SMALLINT PRIMARY KEY,
    serial BIGINT NOT NULL
) ENGINE = InnoDB //

-- The rows are made beforehand, since racing inserts can deadlock in InnoDB.
INSERT IGNORE INTO ticketlock_stripes
WITH RECURSIVE digits (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM digits WHERE n < 63)
SELECT 64 * high.n + low.n, 0 FROM digits high, digits low ORDER BY 1 //

-- A claim counts for as long as its lease has a row.
CREATE TABLE IF NOT EXISTS ticketlock_claims (
    id     VARBINARY(36) NOT NULL,
    lease  BIGINT NOT NULL,
    serial BIGINT NOT NULL,
    joined BIGINT NOT NULL,
    stripe SMALLINT NOT NULL,
    broken BOOLEAN NOT NULL DEFAULT FALSE,
    shape  VARBINARY(40) NOT NULL,
    name   VARBINARY(512) NOT NULL,
    note   VARBINARY(2048) NOT NULL,
    PRIMARY KEY (stripe, id),
    KEY by_lease (lease)
) ENGINE = InnoDB //

CREATE TABLE IF NOT EXISTS ticketlock_values (
    name    VARBINARY(512) PRIMARY KEY,
    version BIGINT NOT NULL,
    data    VARBINARY(4096) NOT NULL
) ENGINE = InnoDB //

-- Commits before it answers, so a client that stops reading holds no lock.
CREATE PROCEDURE IF NOT EXISTS ticketlock_commit_v1(
    IN holder BIGINT,
    IN leaves LONGTEXT CHARACTER SET utf8mb4,
    IN lowers LONGTEXT CHARACTER SET utf8mb4,
    IN joins LONGTEXT CHARACTER SET utf8mb4)
MODIFIES SQL DATA SQL SECURITY INVOKER
BEGIN
    DECLARE clock BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
    DECLARE alive BOOLEAN;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
        ROLLBACK AND NO CHAIN NO RELEASE;
        RESIGNAL;
    END;

    SET TRANSACTION ISOLATION LEVEL READ COMMITTED; -- which locks no gaps
    START TRANSACTION;
    IF leaves IS NOT NULL THEN
        DELETE c FROM JSON_TABLE(leaves, '$[*]' COLUMNS (stripe SMALLINT PATH '$.stripe', id CHAR(36) PATH '$.id')) x
        STRAIGHT_JOIN ticketlock_claims c FORCE INDEX (PRIMARY) ON c.stripe = x.stripe AND c.id = CAST(x.id AS BINARY)
        WHERE c.lease = holder;
    END IF;
    IF lowers IS NOT NULL THEN
        UPDATE JSON_TABLE(lowers, '$[*]' COLUMNS (stripe SMALLINT PATH '$.stripe', id CHAR(36) PATH '$.id', shape VARCHAR(40) PATH '$.shape')) x
        STRAIGHT_JOIN ticketlock_claims c FORCE INDEX (PRIMARY) ON c.stripe = x.stripe AND c.id = CAST(x.id AS BINARY)
        SET c.shape = x.shape WHERE c.lease = holder;
    END IF;
    SELECT COUNT(*) INTO alive FROM ticketlock_leases WHERE id = holder AND expires > clock;
    IF joins IS NOT NULL AND alive THEN
        -- A stripe's row stays locked until the commit, so serials are in commit
        -- order. Every group takes its rows in one order, so none can deadlock.
        INSERT INTO ticketlock_stripes (stripe, serial)
        SELECT x.n, clock FROM JSON_TABLE(joins, '$[*]' COLUMNS (n SMALLINT PATH '$.stripe')) x ORDER BY x.n
        ON DUPLICATE KEY UPDATE serial = GREATEST(serial + 1, clock);

        INSERT INTO ticketlock_claims (id, lease, serial, joined, stripe, shape, name, note)
        SELECT x.id, holder, s.serial, clock, x.stripe, x.shape, UNHEX(x.name), UNHEX(x.note)
        FROM JSON_TABLE(joins, '$[*]' COLUMNS (
            stripe SMALLINT PATH '$.stripe', id CHAR(36) PATH '$.id', shape VARCHAR(40) PATH '$.shape',
            name VARCHAR(1024) PATH '$.name', note VARCHAR(4096) PATH '$.note')) x
        STRAIGHT_JOIN ticketlock_stripes s ON s.stripe = x.stripe;
    END IF;
    COMMIT AND NO CHAIN NO RELEASE;

    SET joins = COALESCE(JSON_MERGE_PRESERVE(lowers, joins), lowers, joins, '[]');
    SELECT CONCAT_WS(' ', CAST(x.id AS BINARY), c.id, c.serial, l.expires - clock, c.shape)
    FROM JSON_TABLE(joins, '$[*]' COLUMNS (stripe SMALLINT PATH '$.stripe', id CHAR(36) PATH '$.id', name VARCHAR(1024) PATH '$.name')) x
    STRAIGHT_JOIN ticketlock_claims c FORCE INDEX (PRIMARY) ON c.stripe = x.stripe AND c.name = UNHEX(x.name)
    STRAIGHT_JOIN ticketlock_leases l ON l.id = c.lease;
END //

CREATE TABLE IF NOT EXISTS ticketlock_schema (version INTEGER PRIMARY KEY) ENGINE = InnoDB //

INSERT IGNORE INTO ticketlock_schema VALUES (1) //

DELIMITER ;
