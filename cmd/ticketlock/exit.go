package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"syscall"

	"github.com/ticketlock/ticketlock/internal/ticketlock/child"
	"github.com/ticketlock/ticketlock/lock"
)

// Exit statuses, from sysexits.h and timeout(1).
const (
	exitFailure     = 1
	exitUsage       = 64
	exitUnavailable = 69
	exitSystem      = 71
	exitLost        = 75
	exitOverdue     = 124
)

// errCtrlC marks the end of a command that had the terminal to itself.
var errCtrlC = fmt.Errorf("from the terminal: %w", signalError(syscall.SIGINT))

// exitError sets the exit status. With no cause, nothing is printed.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Unwrap() error { return e.cause }

func (e exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func usagef(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// signalError means that a signal ended the work.
type signalError syscall.Signal

func (e signalError) Error() string { return syscall.Signal(e).String() }

func (e signalError) status() int { return 128 + int(e) }

func exitStatus(err error) int {
	if e, ok := errors.AsType[signalError](err); ok {
		return e.status()
	}
	if e, ok := errors.AsType[exitError](err); ok {
		return e.status
	}
	if e, ok := errors.AsType[*child.StartError](err); ok {
		return e.Status
	}
	if _, ok := errors.AsType[*lock.RecipeError](err); ok {
		return exitUsage
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, lock.ErrInvalid), errors.Is(err, lock.ErrCapacity):
		return exitUsage
	case errors.Is(err, lock.ErrLost):
		return exitLost
	case errors.Is(err, lock.ErrUnavailable), errors.Is(err, lock.ErrRefused):
		return exitUnavailable
	}
	return exitFailure
}

// explain returns what to print for an error, if anything.
func explain(err error) string {
	if _, signalled := errors.AsType[signalError](err); signalled || err == nil {
		return ""
	}
	lines := strings.Split(hidePasswords(err.Error()), "\n")
	for i, line := range lines {
		lines[i] = printable(strings.ReplaceAll(line, "\t", "  "))
	}
	return strings.Join(lines, "\n")
}

// hidePasswords covers a URL typed in the wrong place, which an error would quote.
func hidePasswords(message string) string {
	message = regexp.MustCompile(`(\w://[^\s:/@,]*:).*@`).ReplaceAllString(message, "${1}xxxxx@")
	return regexp.MustCompile(`(?i)(password=)[^\s&"]+`).ReplaceAllString(message, "${1}xxxxx")
}
