package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/ticketlock/ticketlock/examples"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/internal/ticketd/salefile"
)

// Train is the name of the sample that is a train.
const Train = "beijing-shanghai"

// CreateSamples puts the samples and a small line on sale, and returns the samples'
// definitions by name. It leaves alone a sale that already has one of those names.
func CreateSamples(ctx context.Context, sales *office.Office) (map[string]sale.Definition, error) {
	samples := map[string]sale.Definition{}
	for _, name := range []string{Train, "concert"} {
		var err error
		if samples[name], err = readSample(name); err == nil {
			err = createIfAbsent(ctx, sales, name, samples[name])
		}
		if err != nil {
			return nil, fmt.Errorf("create the sample sale %s: %w", name, err)
		}
	}
	if err := createLine(ctx, sales); err != nil {
		return nil, fmt.Errorf("create the sample line: %w", err)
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
