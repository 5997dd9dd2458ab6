package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
)

const (
	defaultData    = "data"
	connectTimeout = 15 * time.Second
)

// storage is where the flags say that the ledgers are.
type storage struct {
	data, url        string
	acceptLostWrites bool
}

func (s *storage) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.data, "data", defaultData, "`directory` of the embedded store and its keys")
	flags.StringVar(&s.url, "store", "", "redis:// or postgres:// `URL` of a shared store, instead of the embedded one")
}

func (s *storage) addWriterFlags(flags *pflag.FlagSet) {
	s.addFlags(flags)
	flags.BoolVar(&s.acceptLostWrites, "accept-lost-writes", false, "use a store that can lose acknowledged orders, or will not show its settings")
}

// refuseTwoStores stops a command whose typed --data would lose to a store that only
// a variable names. It lets pass the directory of a replica of such a store.
func (s *storage) refuseTwoStores(cmd *cobra.Command, _ []string) error {
	if flags := cmd.Flags(); s.url == "" || flags.Changed("store") || !flags.Changed("data") {
		return nil
	}
	_, noWitness := os.Stat(s.witnessFile())
	if _, noDatabase := os.Stat(s.database()); noWitness == nil && noDatabase != nil {
		return nil
	}
	return fmt.Errorf(`--data and TICKETD_STORE may mean different stores; add --store "" for the one in %s, or leave out --data for the other`, s.data)
}

func (s *storage) embedded() bool {
	_, sqlite := stores.SQLitePath(s.url)
	return sqlite || s.url == ""
}

func (s *storage) database() string { return filepath.Join(s.data, "ledger.db") }

func (s *storage) open(ctx context.Context) (ledger.Store, error) {
	url := s.url
	if url == "" {
		if err := os.MkdirAll(s.data, 0o700); err != nil {
			return nil, err
		}
		url = "sqlite:" + s.database()
	}
	store, err := stores.Open(ctx, url, stores.Options{AcceptLostWrites: s.acceptLostWrites})
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	return store, nil
}

// openExisting does not answer a mistyped path by creating an empty store there.
func (s *storage) openExisting(ctx context.Context) (ledger.Store, error) {
	if path, _ := stores.SQLitePath(s.url); s.embedded() {
		if _, err := os.Stat(cmp.Or(path, s.database())); err != nil {
			return nil, fmt.Errorf("name the store with --data or --store: %w", err)
		}
	}
	return s.open(ctx)
}
