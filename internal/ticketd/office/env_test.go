package office

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAPanicInABuyersGoroutineEndsTheProcess(t *testing.T) {
	const child, cause = "TICKETD_TEST_PANICS", "half a batch"
	if os.Getenv(child) != "" {
		defer func() { _ = recover() }() // as an HTTP server does
		newEnv(nil, Options{}).attend(func() { panic(cause) })
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	cmd.Env = append(os.Environ(), child+"=1")
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "panic: "+cause) {
		t.Fatalf("the process ended with %v, and said %q", err, output)
	}
}
