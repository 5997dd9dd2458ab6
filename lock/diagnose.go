package lock

import (
	"context"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Finding is a weakness in a backend's set-up, with its remedy.
type Finding = driver.Finding

// Diagnosis is the health of a client's backend.
type Diagnosis struct {
	// RoundTrip is the time that one renewal took: a write that the server committed.
	RoundTrip time.Duration
	// RequestedTTL is the lease that was asked for, and TTL the one granted.
	RequestedTTL, TTL time.Duration
	// Margin is [Client.Margin].
	Margin   time.Duration
	Findings []Finding
}

// Diagnose times the backend and reads the settings that weaken its guarantees.
func (c *Client) Diagnose(ctx context.Context) (Diagnosis, error) {
	var d Diagnosis
	err := c.retry(ctx, func(ctx context.Context, remote driver.Lease) (err error) {
		start := time.Now()
		if _, err = remote.Renew(ctx); err != nil {
			return err
		}
		t := timing{remote.TTL()}
		d = Diagnosis{RoundTrip: time.Since(start), RequestedTTL: c.ttl, TTL: t.ttl, Margin: t.margin()}
		d.Findings, err = remote.Diagnose(ctx)
		return err
	})
	if err != nil {
		return Diagnosis{}, fmt.Errorf("diagnose: %w", err)
	}
	return d, nil
}
