package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
)

const keyPollInterval = time.Second

// followKeyFiles keeps a ring equal to the key files in data, until ctx ends. A
// lone replica cannot restart without downtime, so this is how its keys rotate.
func followKeyFiles(ctx context.Context, data string, ring *access.Ring, log *slog.Logger) {
	poll := time.NewTicker(keyPollInterval)
	defer poll.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
		}
		keys, err := rereadKeys(data)
		switch old := ring.Keys(); {
		case err != nil && !failing:
			log.Error("the key files are unusable, so the keys stay as they were", "error", err)
		case err == nil && (!slices.Equal(keys.Admin, old.Admin) || !slices.Equal(keys.Shop, old.Shop)):
			ring.Replace(keys)
			log.Info("keys replaced", "admin_keys", len(keys.Admin), "shop_keys", len(keys.Shop))
		}
		failing = err != nil
	}
}

func rereadKeys(data string) (access.Keys, error) {
	admin, adminErr := adminKeys(data).current()
	shop, shopErr := shopKeys(data).current()
	keys := access.Keys{Admin: admin, Shop: shop}
	return keys, errors.Join(adminErr, shopErr, keys.Check())
}

func (k keySource) current() ([]string, error) {
	if keys := k.given(); len(keys) > 0 {
		return keys, nil
	}
	return access.Read(k.file)
}
