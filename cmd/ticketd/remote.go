package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
)

// remote is the running service that the flags point to.
type remote struct{ url, data string }

func (r *remote) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.url, "url", "http://127.0.0.1:8080", "`URL` of a running ticketd")
	flags.StringVar(&r.data, "data", defaultData, "`directory` with the admin key, if TICKETD_ADMIN_KEY is not set")
	fromEnvironment(flags)
}

func (r *remote) client() (apiclient.Client, error) {
	source := adminKeys(r.data)
	keys := source.given()
	if len(keys) == 0 {
		var err error
		if keys, err = access.Read(source.file); err != nil {
			return apiclient.Client{}, fmt.Errorf("set %s, or point --data at the server's directory: %w", source.variable, err)
		}
	}
	url := r.url
	if !strings.Contains(url, "://") {
		url = "http://" + url
	}
	return apiclient.Client{URL: url, Key: keys[0]}, nil
}
