package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/ticketlock/ticketlock/examples"
	"github.com/ticketlock/ticketlock/internal/access"
	"github.com/ticketlock/ticketlock/internal/office"
	"github.com/ticketlock/ticketlock/internal/sale"
	"github.com/ticketlock/ticketlock/internal/salefile"
)

// createSamples leaves alone a sale that already has a sample's name.
func createSamples(ctx context.Context, sales *office.Office) error {
	for _, name := range []string{"beijing-shanghai", "concert"} {
		_, err := sales.Summary(ctx, name)
		if refusal, refused := errors.AsType[sale.Refusal](err); refusal.Code == sale.SaleNotFound {
			err = createSample(ctx, sales, name)
		} else if refused {
			continue
		}
		if err != nil {
			return fmt.Errorf("create the sample sale %s: %w", name, err)
		}
	}
	return nil
}

func createSample(ctx context.Context, sales *office.Office, name string) error {
	text, err := examples.Sales.ReadFile(name + ".yaml")
	if err != nil {
		return err
	}
	file, err := salefile.Read(bytes.NewReader(text))
	if err == nil {
		_, err = sales.Define(ctx, name, file.Definition)
	}
	return err
}

// showDemo prints a key only if ticketd generated it.
func (s *server) showDemo(out io.Writer, address net.Addr, keys access.Keys) {
	key := "$" + adminKeys(s.data).variable
	if shop := shopKeys(s.data); len(shop.given()) > 0 {
		key = "$" + shop.variable
	} else if len(keys.Shop) > 0 {
		key = keys.Shop[0]
	}
	fmt.Fprintf(out, `
Two sales are open: beijing-shanghai and concert. Hold two seats on the train:

  curl -H "Authorization: Bearer %[2]s" http://%[1]s/v1/sales/beijing-shanghai/orders -d '{"buyer":"li","class":"second","from":"北京南","to":"南京南","quantity":2}'

See what is left:

  curl -H "Authorization: Bearer %[2]s" http://%[1]s/v1/sales/beijing-shanghai/availability

`, address, key)
}
