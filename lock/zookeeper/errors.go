package zookeeper

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// translate marks the errors that package driver has a word for.
func translate(err error) error {
	switch {
	case errors.Is(err, zkwire.ErrSessionExpired):
		return fmt.Errorf("%w: %w", driver.ErrExpired, err)
	case zkwire.Permanent(err):
		return fmt.Errorf("%w: %w", driver.ErrRefused, err)
	}
	return err
}

func is(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// unless drops the errors that are as good as success.
func unless(err error, harmless ...error) error {
	if is(err, harmless...) {
		return nil
	}
	return err
}
