package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const schemaVersion = 1

// Schema returns the script that creates the backend's tables and routines, for
// psql or the mysql client. database is "postgres", "postgresql", "mysql" or
// "mariadb". Once it has run, clients need no right to create anything.
func Schema(database string) (string, error) {
	switch strings.ToLower(database) {
	case "postgres", "postgresql":
		return postgresDialect().schema, nil
	case "mysql", "mariadb":
		return mysqlDialect().schema, nil
	}
	return "", fmt.Errorf("there is no schema for %q: use postgres, mysql or mariadb", database)
}

// ensureSchema creates the tables unless they exist. Many clients may do so at
// once, and each stops as soon as any has finished.
func (s *session) ensureSchema(ctx context.Context) error {
	for _, statement := range s.install {
		if ready, err := s.hasSchema(ctx); ready || err != nil {
			return err
		}
		if _, err := s.conn.ExecContext(ctx, statement); err != nil {
			if ready, _ := s.hasSchema(ctx); ready {
				return nil
			}
			return fmt.Errorf("the ticketlock tables are missing, and creating them failed: %w", s.result(err))
		}
	}
	return nil
}

// hasSchema relies on the version being the last thing that an installation writes.
func (s *session) hasSchema(ctx context.Context) (bool, error) {
	versions, err := column[int](ctx, s, "SELECT version FROM ticketlock_schema")
	switch {
	case s.isMissing(err):
		s.failed = false // the connection is sound, and may be the only one that we can get
		return false, nil
	case err != nil:
		return false, err
	case len(versions) == 0:
		return false, nil
	case !slices.Contains(versions, schemaVersion):
		return false, refused(fmt.Sprintf("the ticketlock tables are of version %d, and this program knows version %d: upgrade it",
			slices.Max(versions), schemaVersion))
	}
	return true, nil
}
