package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
)

// A keySource is where one role's keys come from. They are never flags, which
// other users of the machine could read.
type keySource struct{ variable, file string }

func adminKeys(data string) keySource {
	return keySource{"TICKETD_ADMIN_KEY", filepath.Join(data, "admin.key")}
}

func shopKeys(data string) keySource {
	return keySource{"TICKETD_SHOP_KEY", filepath.Join(data, "shop.key")}
}

func (k keySource) given() []string { return access.Split(os.Getenv(k.variable)) }

// orGenerated shows a key only when it is new, to keep it out of later logs.
func (k keySource) orGenerated(out io.Writer) ([]string, error) {
	if keys := k.given(); len(keys) > 0 {
		return keys, nil
	}
	if err := os.MkdirAll(filepath.Dir(k.file), 0o700); err != nil {
		return nil, err
	}
	keys, created, err := access.ReadOrCreate(k.file)
	if created {
		fmt.Fprintf(out, "Generated %s=%s and kept it in %s\n", k.variable, keys[0], k.file)
	} else if err == nil {
		fmt.Fprintf(out, "Read %s from %s\n", k.variable, k.file)
	}
	return keys, err
}

func serverKeys(s *storage, out io.Writer) (keys access.Keys, err error) {
	admin, shop := adminKeys(s.data), shopKeys(s.data)
	if s.embedded() {
		if keys.Admin, err = admin.orGenerated(out); err == nil {
			keys.Shop, err = shop.orGenerated(out)
		}
	} else if keys = (access.Keys{Admin: admin.given(), Shop: shop.given()}); len(keys.Admin) == 0 {
		err = errors.New("set TICKETD_ADMIN_KEY, and TICKETD_SHOP_KEY for the shop: replicas of a shared store need the same keys, so none is generated")
	}
	return keys, errors.Join(err, keys.Check())
}
