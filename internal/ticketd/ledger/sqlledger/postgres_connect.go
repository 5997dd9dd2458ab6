package sqlledger

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/ticketlock/ticketlock/internal/connect/sqlconn"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/silence"
)

func connectPostgres(ctx context.Context, url string, acceptLostWrites bool) (*postgresEngine, error) {
	config, err := sqlconn.Postgres(url)
	if err != nil {
		return nil, fmt.Errorf("bad PostgreSQL URL: %w", err)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	if err := chooseExecMode(ctx, config); err != nil {
		return nil, fmt.Errorf("PostgreSQL: %w", err)
	}
	e := &postgresEngine{}
	config.DialFunc, config.OnNotice = e.links.Dialer(config.DialFunc), e.notice
	connector := stdlib.GetConnector(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
		defer cancel()
		if err := checkPostgres(ctx, conn, acceptLostWrites); err != nil {
			return errors.Join(err, conn.Close(ctx))
		}
		return nil
	}), stdlib.OptionResetSession(func(_ context.Context, conn *pgx.Conn) error {
		if silence.Closed(conn.PgConn().Conn()) {
			return driver.ErrBadConn // so the pool takes another
		}
		return nil
	}))
	e.reads, e.writes = sql.OpenDB(connector), sql.OpenDB(connector)
	e.writes.SetMaxOpenConns(1)
	e.proofs = convoy.New(1, e.prove)
	return e, nil
}

// chooseExecMode keeps prepared statements, which halve the cost of a call,
// unless a pooler is in between: they break in its transaction mode. It also
// passes on none of the settings below.
func chooseExecMode(ctx context.Context, config *pgx.ConnConfig) error {
	if config.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement {
		return nil // the URL chose
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(2+len(config.Fallbacks))*config.ConnectTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if pooled, err := sqlconn.BehindPooler(ctx, conn); err != nil {
		return err
	} else if pooled {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		return nil
	}
	// A plan made while the tables were tiny must not go on scanning them. The
	// cost that this adds to a scan of the catalogs would set off the compiler.
	config.RuntimeParams["enable_seqscan"], config.RuntimeParams["jit"] = "off", "off"
	config.RuntimeParams["plan_cache_mode"] = "force_generic_plan" // planning costs more than these queries do
	// A commit must see what was written while it waited for its turn.
	config.RuntimeParams["default_transaction_isolation"] = "read committed"
	// Connections that a network fault has cut off must not use up the server's limit.
	config.RuntimeParams["tcp_keepalives_idle"], config.RuntimeParams["tcp_keepalives_interval"] = "5", "1"
	return nil
}

func checkPostgres(ctx context.Context, conn *pgx.Conn, acceptLostWrites bool) error {
	var standby, fsync, fullPages bool
	err := conn.QueryRow(ctx, `SELECT pg_is_in_recovery(), current_setting('fsync')::bool, current_setting('full_page_writes')::bool`,
		pgx.QueryExecModeExec).Scan(&standby, &fsync, &fullPages)
	switch {
	case err != nil:
		return err
	case standby:
		return errors.New("the server is a standby; give the primary, or list both in the URL")
	case !fsync && !acceptLostWrites:
		return fmt.Errorf("%w: set fsync = on", ledger.ErrLosesWrites)
	case !fullPages && !acceptLostWrites:
		return fmt.Errorf("%w: set full_page_writes = on", ledger.ErrLosesWrites)
	}
	return nil
}
