//go:build !linux

package faults

import (
	"context"
	"errors"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

func fillDisk(context.Context, *cluster.Process) (Active, error) {
	return Active{}, errors.New("the fault disk-full needs Linux: choose others with --fault")
}
