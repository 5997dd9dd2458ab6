package witness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// A file keeps a witness as lines of JSON. The first is the whole record, and
// each further one has the ledgers that have grown since. Replicas of one store
// may share a file, since each of them sees every change.
type file struct {
	path    string
	witness *Witness // whose whole record the file began with; nil after a failure
	origin  string   // as last written
	room    int      // bytes that may be added before the file is written anew
}

// readFile returns a file's records, merged where that loses nothing.
func readFile(path string) ([]record, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the witness: %w", err)
	}
	var records []record
	for i, line := range bytes.Split(text, []byte("\n")) {
		var r record
		switch err := json.Unmarshal(line, &r); {
		case i == 0 && (err != nil || r.Heads == nil):
			return nil, fmt.Errorf("the witness %s is damaged; if the store has lost nothing, delete it", path)
		case err != nil || r.Heads == nil: // a crash cut the line short
		case i > 0 && slices.Equal(r.Accepted, records[len(records)-1].Accepted):
			records[len(records)-1].merge(r)
		default:
			records = append(records, r)
		}
	}
	return records, nil
}

func (r *record) merge(later record) {
	r.Origin = later.Origin
	for name, h := range later.Heads {
		if h.Position > r.Heads[name].Position {
			r.Heads[name] = h
		}
	}
}

// save returns once all that w knew when it was called is on disk.
func (f *file) save(w *Witness) (err error) {
	news := w.takeUnsaved()
	switch {
	case f.witness != w || f.room < 0:
		err = f.replace(w.whole())
	case len(news.Heads) > 0 || news.Origin != f.origin:
		if err = f.add(news); err != nil {
			err = f.replace(w.whole())
		}
	}
	if f.witness, f.origin = w, news.Origin; err != nil {
		f.witness = nil
		return fmt.Errorf("save the witness: %w", err)
	}
	return nil
}

func (f *file) add(r record) error {
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	size, err := writeAndClose(out, "\n", r)
	f.room -= size
	return err
}

func (f *file) replace(r record) error {
	const minRoom = 1 << 20
	dir := filepath.Dir(f.path)
	out, err := os.CreateTemp(dir, filepath.Base(f.path)+".*")
	if err != nil {
		return err
	}
	size, err := writeAndClose(out, "", r)
	if err == nil {
		err = os.Rename(out.Name(), f.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(out.Name()))
	}
	f.room = max(size, minRoom)
	return syncDirectory(dir)
}

func writeAndClose(out *os.File, prefix string, r record) (size int, err error) {
	line, err := json.Marshal(r)
	if err == nil {
		size, err = out.Write(append([]byte(prefix), line...))
	}
	return size, errors.Join(err, out.Sync(), out.Close())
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
