package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// checkWritable fails now, and not after minutes of measuring, if a report
// could not be saved. Empty paths are reports that nobody asked for.
func checkWritable(paths ...string) error {
	for _, path := range paths {
		if path == "" {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return fmt.Errorf("cannot write %s: it is a directory", path)
		}
		trial, err := os.CreateTemp(filepath.Dir(path), ".ticketlab-")
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
		}
		if err := errors.Join(trial.Close(), os.Remove(trial.Name())); err != nil {
			return err
		}
	}
	return nil
}

// save writes a report to path, unless that is empty.
func save(progress io.Writer, path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var report bytes.Buffer
	if err := write(&report); err != nil {
		return err
	}
	if err := os.WriteFile(path, report.Bytes(), 0o644); err != nil {
		return err
	}
	fmt.Fprintln(progress, "Wrote", path)
	return nil
}
