package sql_test

import (
	"context"
	"database/sql"
	"log"
	"os"

	"github.com/ticketlock/ticketlock/lock"
	locksql "github.com/ticketlock/ticketlock/lock/sql"
)

// A program that already has a pool keeps its locks in the same database.
func ExamplePostgres() {
	ctx := context.Background()
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	locks, err := lock.New(ctx, locksql.Postgres(db))
	if err != nil {
		log.Print(err)
		return
	}
	defer locks.Close()

	err = locks.Mutex("reports/daily").Do(ctx, func(ctx context.Context) error {
		_, err := db.ExecContext(ctx, "REFRESH MATERIALIZED VIEW daily_sales")
		return err
	})
	if err != nil {
		log.Print(err)
	}
}
