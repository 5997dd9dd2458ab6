package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
)

// witnessFile differs between the embedded store and a shared one, so that trying
// one after the other from the same directory is not taken for a loss.
func (s *storage) witnessFile() string {
	if s.url == "" {
		return filepath.Join(s.data, "ledger.witness")
	}
	return filepath.Join(s.data, "store.witness")
}

// checkHistory returns a *witness.Loss if the store lacks entries that the replica
// at --data has seen, or that any replica has reported lost.
func (s *storage) checkHistory(ctx context.Context, store ledger.Store) error {
	return witness.Check(ctx, store, s.witnessFile())
}

// witnessPlaces refuses a store that a failover could put back, if no place is left.
func (s *server) witnessPlaces(ctx context.Context, store ledger.Store, log *slog.Logger) (places witness.Places, err error) {
	storeServer, storeAddress := splitURL(s.url)
	if lockServer, _ := splitURL(s.lockURL); !s.embedded() && lockServer != "" && lockServer != storeServer {
		places.StoreAddress = storeAddress
	}
	unwritable := checkWritable(s.data)
	if unwritable == nil {
		places.File = s.witnessFile()
		return places, nil
	}
	if places.StoreAddress == "" && !s.acceptLostWrites {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		status, err := store.Status(ctx)
		if err != nil {
			return places, fmt.Errorf("open the store: %w", err)
		}
		if status.FailoverRisk != "" {
			return places, fmt.Errorf("%w: %s. This replica would not notice, since it has nowhere to keep a witness (%w). "+
				"Give it a writable --data or a --lock on another server, or pass --accept-lost-writes", ledger.ErrLosesWrites, status.FailoverRisk, unwritable)
		}
	}
	log.Warn("cannot keep a witness under --data", "error", unwritable)
	return places, nil
}

func checkWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "probe")
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}

// splitURL returns a URL's hosts, and the whole of it without scheme or credentials.
func splitURL(rawURL string) (hosts, address string) {
	_, rest, _ := strings.Cut(rawURL, "://")
	rest, rawQuery, _ := strings.Cut(rest, "?")
	rest = rest[strings.LastIndexByte(rest, '@')+1:]
	hosts, _, _ = strings.Cut(rest, "/")
	query, _ := url.ParseQuery(rawQuery) // opening the server reports a bad URL
	maps.DeleteFunc(query, func(key string, _ []string) bool { return key == "user" || strings.Contains(key, "password") })
	return hosts, rest + "?" + query.Encode()
}

func acceptLossCommand() *cobra.Command {
	var s storage
	cmd := &cobra.Command{
		Use:   "accept-loss",
		Short: "Give up the orders that the store has lost, and sell again",
		Long: "Replicas sell nothing from a store that lacks orders which they have seen. If\n" +
			"those cannot be brought back, this command gives them up, for all replicas at\n" +
			"once and without a restart. Their seats will be sold again, although buyers\n" +
			"may hold tickets for them. \"ticketd audit\" shows the loss and changes nothing.",
		Example: "  ticketd accept-loss --store postgres://ticketd@127.0.0.1/tickets",
		Args:    cobra.NoArgs,
		PreRunE: s.refuseTwoStores,
		RunE: func(cmd *cobra.Command, _ []string) error {
			store, err := s.openExisting(cmd.Context())
			if err != nil {
				return err
			}
			defer store.Close()
			return s.acceptLoss(cmd.Context(), cmd.OutOrStdout(), store)
		},
	}
	s.addWriterFlags(cmd.Flags())
	fromEnvironment(cmd.Flags())
	return cmd
}

func (s *storage) acceptLoss(ctx context.Context, out io.Writer, store ledger.Store) error {
	err := s.checkHistory(ctx, store)
	loss, known := errors.AsType[*witness.Loss](err)
	if err != nil && !known {
		return err
	}
	// A replica elsewhere may know of a loss that it could not report.
	if err := witness.Accept(ctx, store); err != nil {
		return fmt.Errorf("record the acceptance: %w", err)
	}
	if known {
		for _, sale := range loss.Sales {
			fmt.Fprintln(out, "given up:", sale)
		}
	} else {
		fmt.Fprintln(out, "No loss is on record in the store, or in the witness under --data.")
	}
	_, err = fmt.Fprintln(out, "Replicas now accept the store as it is.")
	return err
}
