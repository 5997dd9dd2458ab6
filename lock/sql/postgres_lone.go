package sql

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/ticketlock/ticketlock/internal/connect/sqlconn"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// A caller that locks and unlocks alone sends groups of one change. The functions of
// postgres.sql would spend most of their time on setting up for a large group, so the
// kept connection prepares their steps for a single join or release instead.

const postgresClock = "(date_part('epoch', statement_timestamp()) * 1000000)::bigint"

// The settings have the same purpose as the functions'. As there, a listing or a notification
// follows the commit. ticketlock_wake names the claim that is left first, and then the one that left.
const postgresPrepare = `
SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan;

PREPARE ticketlock_join (bigint, smallint, uuid, bytea, text, bytea, bigint) AS
WITH drawn AS (
	INSERT INTO ticketlock_stripes AS s SELECT $2, ` + postgresClock + ` FROM ticketlock_leases
	WHERE id = $1 AND expires > ` + postgresClock + ` AND ` + postgresInstance + ` = $7
	ON CONFLICT (stripe) DO UPDATE SET serial = greatest(s.serial + 1, excluded.serial)
	RETURNING serial
)
INSERT INTO ticketlock_claims (lease, stripe, id, name, shape, note, serial, joined)
SELECT $1, $2, $3, $4, $5, $6, serial, ` + postgresClock + ` FROM drawn
RETURNING ` + postgresDurable + `;

PREPARE ticketlock_list (smallint, text, bytea) AS
SELECT concat_ws(' ', $2, id, serial, expires - ` + postgresClock + `, shape) FROM (
	SELECT id, serial, shape, (SELECT expires FROM ticketlock_leases l WHERE l.id = c.lease)
	FROM ticketlock_claims c WHERE stripe = $1 AND name = $3 OFFSET 0
) c WHERE expires IS NOT NULL;

PREPARE ticketlock_leave (bigint, smallint, uuid) AS
DELETE FROM ticketlock_claims WHERE stripe = $2 AND id = $3 AND lease - $1 = 0
RETURNING ` + postgresUnflushed + `;

PREPARE ticketlock_wake (smallint, text, bytea) AS
SELECT pg_notify('ticketlock', id || '@' || ` + postgresInstance + `), pg_notify('ticketlock', $2), ` + postgresUnflushed + `
FROM (SELECT id FROM ticketlock_claims WHERE stripe = $1 AND name = $3 ORDER BY serial LIMIT 1) head`

// loneStatements returns the message that applies a group by the prepared statements, or "" if they cannot.
func loneStatements(lease leaseID, g *group) string {
	if len(g.changes) != 1 {
		return ""
	}
	const begin = "BEGIN ISOLATION LEVEL READ COMMITTED; "
	switch c := g.changes[0]; {
	case c.Op == driver.Join:
		return fmt.Sprintf(begin+`EXECUTE ticketlock_join(%d, %d, '%s', '\x%x', '%s', '\x%x', %d); COMMIT; EXECUTE ticketlock_list(%[2]d, '%[3]s', '\x%[4]x')`,
			lease, stripeOf(c.Name), c.ID, c.Name, c.Shape, c.Note, g.server.instance)
	case !mustFlush(c):
		return fmt.Sprintf(begin+`EXECUTE ticketlock_leave(%d, %d, '%s'); COMMIT; EXECUTE ticketlock_wake(%[2]d, '%[3]s', '\x%[4]x')`,
			lease, stripeOf(c.Name), c.ID, c.Name)
	}
	return ""
}

// prepare sets s.prepared, unless the connection leads to a pooler.
func (s *session) prepare(ctx context.Context) error {
	if s.prepared || s.pooled {
		return nil
	}
	err := s.withPgx(ctx, func(conn *pgx.Conn) (err error) {
		s.pooled, err = sqlconn.BehindPooler(ctx, conn)
		return err
	})
	if err == nil && !s.pooled {
		_, err = s.sendPostgres(ctx, postgresPrepare)
		s.prepared = err == nil
	}
	return err
}
