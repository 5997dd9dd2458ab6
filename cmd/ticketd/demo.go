package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/ticketlock/ticketlock/examples"
	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/salefile"
)

const sampleTrain = "beijing-shanghai"

// createSamples returns the samples' definitions by name. It leaves alone a
// sale that already has one of those names.
func createSamples(ctx context.Context, sales *office.Office) (map[string]sale.Definition, error) {
	samples := map[string]sale.Definition{}
	for _, name := range []string{sampleTrain, "concert"} {
		var err error
		if samples[name], err = readSample(name); err == nil {
			err = createIfAbsent(ctx, sales, name, samples[name])
		}
		if err != nil {
			return nil, fmt.Errorf("create the sample sale %s: %w", name, err)
		}
	}
	return samples, nil
}

func readSample(name string) (sale.Definition, error) {
	text, err := examples.Sales.ReadFile(name + ".yaml")
	if err != nil {
		return sale.Definition{}, err
	}
	file, err := salefile.Read(bytes.NewReader(text))
	return file.Definition, err
}

func createIfAbsent(ctx context.Context, sales *office.Office, name string, definition sale.Definition) error {
	_, err := sales.Summary(ctx, name)
	if refusal, refused := errors.AsType[sale.Refusal](err); refusal.Code == sale.SaleNotFound {
		_, err = sales.Define(ctx, name, definition)
	} else if refused {
		return nil
	}
	return err
}

// showDemo prints a key only if ticketd generated it.
func (s *server) showDemo(out io.Writer, address net.Addr, keys access.Keys, link string) {
	key := "$" + adminKeys(s.data).variable
	if shop := shopKeys(s.data); len(shop.given()) > 0 {
		key = "$" + shop.variable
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

`, address, key, link)
}
