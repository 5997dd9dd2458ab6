package office

import "context"

// Today returns the local date at a station, or a sale.Refusal that names the field.
func (o *Office) Today(ctx context.Context, field, station string) (string, error) {
	h, err := o.indexedHistory(ctx)
	if err != nil {
		return "", err
	}
	station, err = h.index.Station(field, station)
	return h.index.Today(station, o.env.options.Now()), err
}
