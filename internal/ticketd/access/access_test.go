package access

import (
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOlderDirectoryGainsAReadKeyThatRotates(t *testing.T) {
	for _, role := range roles {
		t.Setenv(role.Variable(), "")
	}
	dir := t.TempDir()
	write := func(role Role, text string) {
		if err := os.WriteFile(role.file(dir), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(Admin, "a\n")
	write(Shop, "s\n")
	keys, err := FromDirectory(dir, io.Discard)
	if err != nil || keys.Role("a") != Admin || keys.Role("s") != Shop || keys.Role(keys.Read[0]) != Reader || keys.Role("") != Nobody {
		t.Fatal(keys, err)
	}

	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		ring := NewRing(keys)
		go ring.Follow(t.Context(), dir, slog.New(slog.NewTextHandler(&log, nil)))
		for _, text := range []string{"r1, r2", "r2 a", ""} { // only the first is usable
			write(Reader, text)
			time.Sleep(pollInterval)
			synctest.Wait()
			if ring.Role("r1") != Reader || ring.Role("a") != Admin || ring.Role(keys.Read[0]) != Nobody {
				t.Errorf("after %q, the keys are %v", text, ring.Keys())
			}
		}
		if !strings.Contains(log.String(), "a read key is the same as one of the admin keys") {
			t.Error(&log)
		}
	})
}
