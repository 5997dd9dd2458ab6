package main

import (
	"fmt"
	"io"
	"net"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/demo"
)

// showDemo prints a key only if ticketd generated it.
func showDemo(out io.Writer, address net.Addr, keys access.Keys, link string) {
	key := "$" + access.Admin.Variable()
	if len(access.Shop.Given()) > 0 {
		key = "$" + access.Shop.Variable()
	} else if len(keys.Shop) > 0 {
		key = keys.Shop[0]
	}
	fmt.Fprintf(out, `
Two sales are open: beijing-shanghai and concert. This link signs you in to the
console, where "Send a crowd" sells the train out:

  http://%[1]s%[3]s

Or hold two seats on the train yourself:

  curl -H "Authorization: Bearer %[2]s" http://%[1]s/v1/sales/beijing-shanghai/orders -d '{"buyer":"li","class":"second","from":"北京南","to":"南京南","quantity":2}'

See what is left:

  curl -H "Authorization: Bearer %[2]s" http://%[1]s/v1/sales/beijing-shanghai/availability

A small line is on sale too, with a dozen trains a day for a week. Search it:

  curl -H "Authorization: Bearer %[2]s" 'http://%[1]s/v1/journeys?from=%[4]s&to=%[5]s&date=%[6]s'

`, address, key, link, demo.Origin, demo.Terminus, demo.LineDate(1))
}
