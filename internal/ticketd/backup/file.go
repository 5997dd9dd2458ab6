package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// WriteFile is Write into a new file that only its owner can read. The file is
// on disk when it returns, and is gone after any error but ErrIncomplete.
func WriteFile(ctx context.Context, store ledger.Store, path string, names []string, progress Progress) ([]Sale, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists, and a backup never replaces a file", path)
	}
	if err != nil {
		return nil, err
	}
	sales, written := Write(ctx, store, f, names, progress)
	if err = written; err == nil || errors.Is(err, ErrIncomplete) {
		err = secure(ctx, f, progress)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return sales, written
}

// secure syncs a new backup and reads it back.
func secure(ctx context.Context, f *os.File, progress Progress) error {
	if err := errors.Join(f.Sync(), syncDirectory(filepath.Dir(f.Name()))); err != nil {
		return err
	}
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := Verify(ctx, f, nil, progress)
	return err
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
